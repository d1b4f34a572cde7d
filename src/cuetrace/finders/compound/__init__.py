"""Cues that are made of several phrases. Importing their files registers them."""

from cuetrace.finders.compound import phrase_set, word_pair

__all__ = ["phrase_set", "word_pair"]
