"""Styles and topics. Importing their finder's file registers them."""

from cuetrace.finders.style import finder

__all__ = ["finder"]
