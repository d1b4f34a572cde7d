"""A finder nominates the cues of one kind. Each is one file in `finders`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from cuetrace.core.errors import InputError, shorten
from cuetrace.core.registry import Registry
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Floats, Position, Shape
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Nominee:
    cue: Cue
    z: float
    """How strongly it goes with its label in the data."""
    tests: int = 0
    """The forms and labels that it is the best of; 0 if its finder has ruled out chance itself."""


class Finder(ABC):
    cue: ClassVar[type[Cue]]
    variants: ClassVar[tuple[type[Cue], ...]] = ()
    """Any other classes of cue that it nominates."""
    shapes: ClassVar[tuple[Shape, ...]] = ("classes",)
    """The questions that it is asked. In a pair's row, only the answer may be edited."""
    is_exhaustive: ClassVar[bool] = False
    """Whether a cue that one label alone has is sure to be nominated, once it is beyond chance.

    Only then does `coverage` say how weak a leak would have been found.
    """

    def __init__(self, search: SearchData) -> None:
        self.search = search
        self.passed_over: Floats = np.zeros(len(search.corpora[0].class_sizes))
        """If `nominate` keeps only the best cues: for each class, the z-score that it took."""

    @property
    def can_search(self) -> bool:
        """Whether this audit has what the kind needs, such as pairs of texts or a reference."""
        return True

    @abstractmethod
    def nominate(self) -> Iterable[Nominee]:
        """The cues of its kind that go with a label."""

    def asked_for(self, settings: AuditSettings) -> Iterable[Cue]:
        """The cues of its kind that the user's options name."""
        return ()

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Cue:
        """The cue that `plant` adds for a user's text."""
        raise InputError(f"A cue of the kind {cls.cue.kind} cannot be planted.")


# Between candidates that tie, the simpler kind is tried first.
FINDERS = Registry[Finder](
    "cuetrace.finders",
    ("phrase", "case", "format", "length", "overlap", "field", "pattern", "slot", "set", "terms"),
)


def finders_for(search: SearchData) -> list[Finder]:
    return [finder(search) for finder in FINDERS if search.shape in finder.shapes]


def kind_named(kind: str) -> type[Cue]:
    """A kind that is not installed still has a name in a report."""
    return next((finder.cue for finder in FINDERS if finder.cue.kind == kind), Cue)


def stored(cue: Cue) -> dict[str, Any]:
    return {"kind": cue.kind, **asdict(cue)} | ({"variant": cue.variant} if cue.variant else {})


def restore(saved: Mapping[str, Any]) -> Cue:
    known = {(x.kind, x.variant): x for finder in FINDERS for x in (finder.cue, *finder.variants)}
    if (kind := known.get((saved["kind"], saved.get("variant", "")))) is None:
        raise InputError(f"The audit has a cue of the kind {saved['kind']!r}. Upgrade cuetrace.")
    return kind(**{x.name: _frozen(saved[x.name]) for x in fields(kind) if x.name in saved})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def cue_name(text: str, kind: str, field: str | None = None) -> str:
    """A cue as a sentence calls it. Only pair tasks need the field."""
    cue = kind_named(kind)
    name = f"“{shorten(text, _LONGEST_NAME)}”" if cue.is_quoted else text
    for opening, plainer in cue.in_a_sentence.items():
        name = name.replace(opening, plainer, 1)
    return f"{name} in {field}" if field and cue.of_one_field else name
