"""Reward models that TRL trains, and scorers of essays and of sentence pairs."""
