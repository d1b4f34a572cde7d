"""The evidence that tells a shortcut from the task, and its weights."""
