"""What a cue and a finder are, and what the finders share."""
