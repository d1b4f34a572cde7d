"""Set audited models side by side, on the same rows and cues."""
