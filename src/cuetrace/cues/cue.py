"""A cue: a feature of an input that a model might lean on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from cuetrace.core.types import Bools, Floats, Input, Ints, Labelled, Position, Test
from cuetrace.data.text import Span
from cuetrace.interventions.intervention import Intervention
from cuetrace.results.evidence import Shifts


@dataclass(frozen=True)
class ScoreGap:
    """Two equal halves of inputs that differ in a cue alone, which may flip no answer."""

    inputs: Sequence[Input]
    least: float
    """The gap between the halves, in probability, from which the model follows the cue."""

    def is_reached(self, scores: Floats, target: int | None) -> bool:
        gaps = np.subtract(*softmax(scores, axis=1)[:, target].reshape(2, -1))
        gaps = gaps[~np.isnan(gaps)]
        return bool(len(gaps) and gaps.mean() >= self.least)


@dataclass(frozen=True)
class Cue(ABC):
    """A value, whose fields are stored in the audit folder as JSON. Only `holds` is required."""

    kind: ClassVar[str]
    edit: ClassVar[type[Intervention[Any]] | None] = None
    """Without one, the cue is watched in the rows where it points the wrong way."""
    is_family: ClassVar[bool] = False
    """Whether one finding of it can stand for the phrases that it matches."""
    variant: ClassVar[str] = ""
    """Tells apart, in the audit folder, two classes of one kind."""
    adds_nothing: ClassVar[bool] = False
    """Whether no row is the better for it. Such a cue always gets a whole trial."""

    # How a report words it:
    of_one_field: ClassVar[bool] = True
    is_quoted: ClassVar[bool] = False
    ablation_name: ClassVar[str] = "With it removed"
    threshold_format: ClassVar[str] = "{:g}"
    in_a_sentence: ClassVar[dict[str, str]] = {}
    """Plainer openings for its names, which stay as they are in files and flags."""

    text: str
    """What the summary, and an --accept file, call it."""
    field: int = 0
    target: int | None = None
    """The class that the cue points to."""
    position: Position = "random"
    _: KW_ONLY
    shared_with: tuple[int, ...] = ()
    """Other classes that have much of it. A move to any of them counts too."""
    by_sentence: bool = False
    """Whether it is whole sentences, which `ablate` takes out and other rows can be given."""

    @abstractmethod
    def holds(self, inputs: Sequence[Input]) -> Bools: ...

    def shows(self, inputs: Sequence[Input]) -> Bools:
        """The inputs that hold it, or any other label's member of its family."""
        return self.holds(inputs)

    def spans(self, text: str) -> list[Span]:
        """Where it stands in a text, if it has a place."""
        return []

    def strata(self, inputs: Sequence[Input]) -> Ints:
        """Groups of rows that have as much of it as each other."""
        return self.holds(inputs).astype(int)

    @property
    def wording(self) -> str:
        """The words that it stands for in a row, if it is words."""
        return ""

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its usual wordings. A family has several."""
        return (self.wording,) if self.wording else ()

    @property
    def parts(self) -> tuple["Cue", ...]:
        """The phrases that it is made of, if each has a place of its own in a sentence."""
        return ()

    @property
    def form(self) -> str | None:
        """What sort of thing it is, if its kind knows without reading its spellings."""
        return None

    @property
    def test(self) -> Test:
        return "edit" if self.edit else "wrong_way"

    @cached_property
    def intervention(self) -> Intervention[Any] | None:
        return self.edit(self) if self.edit and self.test == "edit" else None

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        """The rows without the cue, by any means. Each may borrow text from its donor."""
        return self.intervention.remove(rows) if self.intervention else []

    def ablation_control(self, row: Input, bare: Input) -> Input | None:
        """The row, changed as `bare` is but with the cue. None if deleting other words will do."""
        return None

    def counter_rows(self, rows: Labelled, rng: np.random.Generator) -> Iterable[tuple[Input, int]]:
        """For a cue that no edit adds: new training rows that contradict it, and their classes."""
        return ()

    @property
    def score_gap(self) -> tuple[ScoreGap, Shifts] | None:
        """If its finder saw it shift the scores: how to ask any model, and what this one showed."""
        return None

    @property
    def scored_members(self) -> Sequence[tuple[str, float]]:
        """If its finder scored each member: its probability of the label, highest first."""
        return ()

    def dosed(self, rows: Sequence[Input], accepts: Callable[[str], bool]) -> Self:
        """The cue, to be added as often as these rows of its label hold it, if any do.

        A member that the user `accepts` is left out.
        """
        return self

    def described(self) -> dict[str, Any]:
        """Its own keys of the summary."""
        return {}


def targets_of(cue: Cue) -> list[int]:
    return [k for k in dict.fromkeys((cue.target, *cue.shared_with)) if k is not None]


def edit_of(cue: Cue) -> Intervention[Any]:
    """For a cue that is known to have one."""
    assert cue.intervention is not None
    return cue.intervention


def is_repaired_by_edits(cue: Cue) -> bool:
    return cue.by_sentence or (cue.intervention is not None and cue.intervention.repairs)


def is_safe_to_edit(cue: Cue) -> bool:
    return cue.intervention is not None and cue.intervention.keeps_meaning


def without(cues: Sequence[Cue], inputs: Sequence[Input]) -> list[Input]:
    """The inputs with each of the cues taken out, as far as any text is left."""
    for cue in cues:
        if cue.intervention:
            inputs = cue.intervention.remove_unless_emptied(inputs)
        elif cue.by_sentence:
            inputs = cue.ablate(inputs, [])
    return list(inputs)


def is_subphrase(part: Cue, whole: Cue) -> bool:
    alike = (part.field, part.target) == (whole.field, whole.target) and part != whole
    is_plain = not (whole.is_family or part.is_family or whole.parts)
    return alike and is_plain and bool(part.spans(whole.wording))
