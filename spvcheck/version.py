"""Apart from the package's front, which imports the modules that need this."""

__version__ = "0.1.0"
