"""Hypothesis profiles for properties that start a compiler."""

PREFIX = "spvcheck-"


def register_profiles() -> None:
    """Register `spvcheck-ci` and `spvcheck-nightly`. Neither is loaded."""
    from hypothesis import HealthCheck, settings

    slow = [HealthCheck.too_slow, HealthCheck.data_too_large, HealthCheck.large_base_example]
    patient = settings(settings.get_profile("default"), deadline=None, suppress_health_check=slow)
    settings.register_profile(f"{PREFIX}ci", patient, max_examples=50, derandomize=True, database=None)
    settings.register_profile(f"{PREFIX}nightly", patient, max_examples=5000, print_blob=True)
