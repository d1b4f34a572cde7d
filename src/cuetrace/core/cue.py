"""The words in which cues are described."""

from typing import Literal

Position = Literal["start", "end", "random"]
Grade = Literal["shortcut", "suspect", "unjudged", "expected", "unused"]
Verdict = Literal["shortcut", "suspect", "none_found"]
Test = Literal["edit", "wrong_way", "swap"]
"""Edited in, watched where it misleads, or left alone beside another row's text."""

FLAGGED_GRADES: tuple[Grade, ...] = ("shortcut", "suspect")
