"""One file for each kind of cue: the cue, how it is edited, and how it is found."""
