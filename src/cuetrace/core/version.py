"""The versions of the package and of the audit folder's format."""

__version__ = "0.2.0"

FORMAT_VERSION = 1
