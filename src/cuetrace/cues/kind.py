"""What a kind of cue can do. Each kind is one file in `kinds`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from cuetrace.core.cue import Position, Test
from cuetrace.core.errors import InputError
from cuetrace.core.registry import Registry
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools, Floats, Input, Ints
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import Span
from cuetrace.results.summary import Evidence, Member


@dataclass(frozen=True)
class Nominee:
    cue: "Cue"
    z: float
    """How strongly it goes with its label in the data."""
    tests: int = 0
    """The forms and labels that it is the best of; 0 if its kind has ruled out chance itself."""


@dataclass(frozen=True)
class Cue(ABC):
    """A feature of an input that a model might lean on. A kind's own fields are stored as JSON."""

    kind: ClassVar[str]
    order: ClassVar[int] = 100
    """Kinds nominate from the lowest up."""
    of_one_field: ClassVar[bool] = True
    repairable: ClassVar[bool] = False
    """Whether `add` and `strip` leave what a row means as it was."""
    is_family: ClassVar[bool] = False
    """Whether one finding of it can stand for the phrases that it matches."""
    edit_name: ClassVar[str] = "Adding it"
    cure_name: ClassVar[str] = "With it taken out"

    text: str
    """What the summary, and an --accept file, call it."""
    field: int = 0
    target: int | None = None
    """The class that the cue points to."""
    position: Position = "random"

    @classmethod
    @abstractmethod
    def nominate(cls, search: SearchData) -> Iterable[Nominee]:
        """The cues of this kind that go with a label."""

    @classmethod
    def asked_for(cls, settings: AuditSettings, search: SearchData) -> Iterable["Cue"]:
        """The cues of this kind that the user's options name."""
        return ()

    @abstractmethod
    def holds(self, inputs: Sequence[Input]) -> Bools: ...

    @property
    def test(self) -> Test:
        """A cue that is tested by `edit` writes `add` and `strip`."""
        return "wrong_way"

    @property
    def wording(self) -> str:
        """The words that it stands for in a row, if it is words."""
        return ""

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its usual wordings. A family has several."""
        return (self.wording,) * bool(self.wording)

    @property
    def form(self) -> str | None:
        """What sort of thing it is, if its kind knows without reading its spellings."""
        return None

    @property
    def is_edited_away(self) -> bool:
        """If not, a repair gives rows weights."""
        return self.repairable

    def strata(self, inputs: Sequence[Input]) -> Ints:
        """Groups of rows that have as much of it as each other."""
        return self.holds(inputs).astype(int)

    def mixed(
        self, inputs: list[Input], rng: np.random.Generator, others: Sequence["Cue"]
    ) -> "Cue":
        """Deal its members out anew among the rows, and give the cue of having any of them.

        `others` are repaired too.
        """
        return self

    def own_evidence(self) -> list[Evidence]:
        """What its kind found when nominating it, which is reason enough for a full trial."""
        return []

    @property
    def own_inputs(self) -> Sequence[Input]:
        """The inputs that gave that evidence, so that any other model can be asked too."""
        return ()

    def sways(self, scores: Floats) -> bool:
        """Whether a model's scores for `own_inputs` show it to follow the cue."""
        return False

    def own_members(self, search: SearchData) -> list[Member]:
        """Its members, if they are not just what it matches in the data."""
        return []

    def shows(self, inputs: Sequence[Input]) -> Bools:
        """The inputs that the reference must not see."""
        return self.holds(inputs)

    def contains(self, part: "Cue") -> bool:
        """Whether the other cue is a piece of this one's only spelling."""
        alike = (part.field, part.target) == (self.field, self.target) and part != self
        return alike and not (self.is_family or part.is_family) and bool(part.spans(self.wording))

    def spans(self, text: str) -> list[Span]:
        """Where it stands in a text, if it has a place."""
        return []

    def add(self, item: Input, draw: float) -> Input:
        """The input with the cue in it. `draw` in [0, 1) makes every random choice."""
        raise NotImplementedError

    def takes(self, inputs: Sequence[Input]) -> Bools:
        """The inputs that it can be added to."""
        return np.ones(len(inputs), dtype=bool)

    def strip(self, item: Input) -> Input:
        raise NotImplementedError

    def against(self, item: Input) -> Input:
        """A row of the cue's own label, as it would be if the cue went with the others."""
        return self.strip_unless_emptied(item)

    def control(self, neutral_words: Sequence[str], rng: np.random.Generator) -> "Cue | None":
        """An edit of the same shape that goes with no label. With None, rows stay as they are."""
        return None

    @classmethod
    def has_control(cls) -> bool:
        return cls.control is not Cue.control

    def cure(self, item: Input, stranger: Input) -> Input | None:
        """The input without the cue, by any means; None if there is none."""
        return self.strip(item) if self.test == "edit" else None

    def strip_unless_emptied(self, item: Input) -> Input:
        """A text that is the cue and no more is left as it is."""
        bare = self.strip(item)
        return bare if bare[self.field].strip() else item

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Self:
        """The cue that `plant` adds for a user's text."""
        raise InputError(f"A cue of the kind {cls.kind} cannot be planted.")

    @classmethod
    def quoted(cls, text: str) -> str:
        """Its text, as it stands in a sentence."""
        return text

    @classmethod
    def threshold_name(cls, threshold: float) -> str:
        return f"{threshold:g}"

    def edit_figures(self) -> dict[str, Any]:
        """What a reader must know of how it is added."""
        return {}

    def described(self) -> dict[str, Any]:
        """Its own keys of the summary."""
        return {}

    def stored(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


KINDS = Registry[Cue]("cuetrace.cues.kinds")


def kind_named(kind: str) -> type[Cue]:
    """A kind that is not installed still has a name in a report."""
    return next((one for one in KINDS if one.kind == kind), Cue)


def restore(stored: Mapping[str, Any]) -> Cue:
    kind = kind_named(stored["kind"])
    if kind is Cue:
        raise InputError(f"The audit has a cue of the kind {stored['kind']!r}. Upgrade cuetrace.")
    own = {one.name: stored[one.name] for one in fields(kind) if one.name in stored}
    return kind(**{name: _frozen(value) for name, value in own.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def cue_name(text: str, kind: str, field: str | None = None) -> str:
    """A cue as a sentence calls it. Only pair tasks need the field."""
    own = kind_named(kind)
    return own.quoted(text) + (f" in {field}" if field and own.of_one_field else "")
