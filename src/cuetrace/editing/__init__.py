"""Rewrite a dataset's rows: plant a cue, or repair one."""
