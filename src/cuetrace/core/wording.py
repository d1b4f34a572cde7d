"""Small pieces of the sentences that findings are told in."""

from collections.abc import Sequence

from cuetrace.core.cue import Kind
from cuetrace.core.errors import shorten

BLANK = "(blank)"

_LONGEST_NAME = 60


def cue_name(text: str, kind: Kind, field: str | None = None) -> str:
    """A cue as a sentence calls it. Only pair tasks need the field."""
    name = f"“{shorten(text, _LONGEST_NAME)}”" if kind == "phrase" else text
    return name if field is None or kind in ("overlap", "field") else f"{name} in {field}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def and_list(items: Sequence[str], most: int = 3) -> str:
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most else list(items)
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
