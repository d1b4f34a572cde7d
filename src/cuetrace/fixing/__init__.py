"""Make a model that no longer follows an audit's cues, and prove that it is no worse."""
