"""What a model is asked: its outcome, what counts as a change of it, and its metric."""
