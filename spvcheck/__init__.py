"""spvcheck finds faults in MLIR's lowering to SPIR-V. docs/api.md names what is public.

Each name is imported on first use. PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Answer", "Checker", "Finding", "FindingError", "InputError", "Options", "Target", "ToolError",
    "TypeCase", "lower", "parse_target", "parse_type", "register_profiles",
]  # fmt: skip

_HOMES = {
    "triage.finding": ("Finding",),
    "errors": ("InputError", "ToolError"),
    "ir.case": ("Options", "TypeCase"),
    "ir.parser": ("parse_target", "parse_type"),
    "ir.target": ("Target",),
    "reference.lowering": ("lower",),
    "testing.checker": ("Answer", "Checker", "FindingError"),
    "testing.profiles": ("register_profiles",),
    "version": ("__version__",),
}

if TYPE_CHECKING:
    from spvcheck.errors import InputError, ToolError
    from spvcheck.ir.case import Options, TypeCase
    from spvcheck.ir.parser import parse_target, parse_type
    from spvcheck.ir.target import Target
    from spvcheck.reference.lowering import lower
    from spvcheck.testing.checker import Answer, Checker, FindingError
    from spvcheck.testing.profiles import register_profiles
    from spvcheck.triage.finding import Finding
    from spvcheck.version import __version__ as __version__
else:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
