"""Texts as a model gets them."""

import copy
from collections.abc import Callable, Sequence
from typing import Self

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Advance
from cuetrace.core.types import Bools, Input, Layout


class Preparer:
    """For a model that reads whole texts. One with a tokenizer knows what it cuts."""

    max_length: int | None = None
    length_origin = ""
    length_is_guess = False
    layout: Layout = "pair"
    layout_is_guess = False
    view: Callable[[Input], Input] | None = None
    """What the model is shown of a row, if that is not all of it."""

    def __init__(self, preprocess: Callable[[str], str] | None = None) -> None:
        self._preprocess = preprocess

    def prepare(self, inputs: Sequence[Input]) -> list[Input]:
        """The texts after the user's own clean-up."""
        inputs = [*map(self.view, inputs)] if self.view else inputs
        if self._preprocess is None:
            return list(inputs)
        prepared = [tuple(self._preprocess(text) for text in item) for item in inputs]
        if not all(isinstance(text, str) for item in prepared for text in item):
            raise InputError("preprocess must take one string and return one string.")
        return prepared

    def cutting_at(self, max_length: int) -> Self:
        other = copy.copy(self)
        other.max_length = max_length
        vars(other).pop("fingerprint", None)  # a subclass's cached one covers the length
        return other

    def fits(self, text: str) -> bool:
        return True

    def rival_lengths(self, inputs: Sequence[Input]) -> dict[int, Bools]:
        """Other lengths that training may have cut at, with the prepared rows that each changes."""
        return {}

    def rival_layouts(self) -> list[Self]:
        """Itself, with each other way in which training may have joined a prompt and an answer."""
        return []

    def count_losses(
        self, inputs: Sequence[Input], advance: Advance = lambda _: None
    ) -> tuple[int, float]:
        """The number of rows that are cut, and the share of tokens that are unknown."""
        return 0, 0.0

    def make_room(self, inputs: Sequence[Input], addition: str) -> list[Input]:
        """Cut each input to the part that the model would still read with `addition` in it."""
        return list(inputs)
