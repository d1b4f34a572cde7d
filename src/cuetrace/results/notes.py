"""What an audit has to tell, as a code and figures. `report/wording` makes the sentence."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Note:
    code: str
    figures: dict[str, Any]


def note(code: str, **figures: Any) -> Note:
    return Note(code, figures)
