"""The version. It has its own module because the package's `__init__` imports modules that need it."""

__version__ = "0.1.0"
