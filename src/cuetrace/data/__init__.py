"""Users' files to examples, label maps and text edits."""
