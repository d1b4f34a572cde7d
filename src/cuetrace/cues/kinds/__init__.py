"""One file for each kind of cue."""
