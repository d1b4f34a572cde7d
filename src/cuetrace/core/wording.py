"""Counts and lists, as a message gives them."""

from collections.abc import Sequence

BLANK = "(blank)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def and_list(items: Sequence[str], most: int = 3) -> str:
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most else list(items)
    if len(shown) > 1 and any(" and " in item for item in shown):  # some are lists themselves
        return f"{'; '.join(shown[:-1])}; and {shown[-1]}"
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
