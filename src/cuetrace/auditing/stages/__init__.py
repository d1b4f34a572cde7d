"""The stages of an audit. Each is a function that returns a value."""
