"""The one error that users are meant to see, and helpers for its wording."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from cuetrace.core.masking import mask, private_spans


class InputError(ValueError):
    """Bad input. The message names the cause, the place and the remedy."""


def listed(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, cut short so that a bad column cannot flood it."""
    quoted = [repr(shorten(str(value), 40)) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def shorten(text: str, most: int) -> str:
    """Half of a private string could not be told as one later, so it is masked before the cut."""
    if len(text) > most and any(a < most <= b for a, b, _ in private_spans(text[: most + 500])):
        text = mask(text[: most + 500])
    return text if len(text) <= most else text[: most - 1] + "…"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote in ours."""
    lines = str(error).strip().splitlines()
    return shorten(lines[0], 240).rstrip(".") if lines else type(error).__name__


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn the failed import of an optional library into advice."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra} library. Install it with: pip install {extra}"
        ) from error
