"""The experiments that show whether a model follows a cue."""
