"""Errors, settings and the types that cross packages."""
