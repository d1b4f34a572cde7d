"""Ways to put a cue into texts, give the edit's control, and take the cue out."""
