"""A feature of an input that a model might lean on."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["phrase", "case", "length", "overlap", "field"]
Position = Literal["start", "end", "random"]
Grade = Literal["shortcut", "suspect", "unjudged", "expected", "unused"]
Verdict = Literal["shortcut", "suspect", "none_found"]
Test = Literal["edit", "wrong_way", "swap"]


@dataclass(frozen=True)
class Cue:
    kind: Kind
    text: str
    """The phrase itself, or a structural cue's name."""
    field: int = 0
    target: int | None = None
    """The class that the cue points to. One field being enough points to none."""
    position: Position = "random"
    style: str = ""
    """A letter case, or whether length or overlap is `high` or `low`."""
    threshold: float = 0.0
    """Where high or low begins."""

    @property
    def test(self) -> Test:
        """How it is tested: edited in, watched where it misleads, or left alone with a stranger."""
        if self.kind == "field":
            return "swap"
        editable = self.kind in ("phrase", "case") or (self.kind, self.style) == ("length", "high")
        return "edit" if editable else "wrong_way"
