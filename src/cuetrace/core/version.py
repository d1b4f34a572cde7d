"""The versions of the package and of the audit folder's format."""

__version__ = "0.4.0"

FORMAT_VERSION = 1

MEASUREMENTS_VERSION = "0.1.0"
"""The last release to correct a saved row. Raising it costs a resumed live audit its past."""
