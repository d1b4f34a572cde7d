"""Contrast pairs: one example written twice, ending in each answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Input
from cuetrace.data.labels.cells import label_key

NLI = "Given that {premise} Does it follow that {hypothesis} Yes or no? {answer}"

_SLOT = re.compile(r"\{(\w+)\}")
_FIELDS = {"text": 0, "premise": 0, "pair": 1, "hypothesis": 1}


@dataclass(frozen=True)
class Question:
    """What a dataset's classes answer."""

    answers: tuple[str, str]
    """The words for "no" and for "yes"."""
    truth: tuple[int | None, ...]
    """Each class's answer; None leaves its rows out."""


def entailment_class(classes: Sequence[str]) -> int | None:
    keys = [label_key(name) for name in classes]
    return next((index for index, key in enumerate(keys) if key in ("entailment", "entails")), None)


def resolve_template(asked: str | None, fields: int, classes: Sequence[str]) -> str | None:
    """Pairs with an entailment label get the paper's template, unless another is asked for."""
    if asked is None:
        return NLI if fields == 2 and entailment_class(classes) is not None else None
    template = NLI if asked == "nli" else asked
    slots = _SLOT.findall(template)
    used = {_FIELDS.get(slot, -1) for slot in slots if slot != "answer"}
    if "answer" not in slots or used != set(range(fields)):
        wanted = "{text}, {pair}" if fields == 2 else "{text}"
        raise InputError(
            f"--template {asked!r} does not fit data with {fields} text column(s). Write one that "
            f"holds {wanted} and {{answer}}, and no other name in braces."
        )
    return template


def question_for(classes: Sequence[str], present: Sequence[int], origin: str) -> Question:
    if (yes := entailment_class(classes)) is not None:
        neutral = [label_key(name) == "neutral" and len(present) > 2 for name in classes]
        return Question(
            ("No", "Yes"), tuple(None if n else int(k == yes) for k, n in enumerate(neutral))
        )
    if len(present) != 2:
        raise InputError(
            f"--template needs two labels, or one named entailment, and {origin} has "
            f"{listed(classes[k] for k in present)}. Keep two with --where, or leave it out."
        )
    truth = tuple(present.index(k) if k in present else None for k in range(len(classes)))
    return Question((classes[present[0]], classes[present[1]]), truth)


def contrast_pair(
    template: str, item: Input, answers: tuple[str, str], fits: Callable[[str], bool]
) -> tuple[str, str]:
    """The "no" text and the "yes" text. To fit, the example is shortened and never the answer."""

    def write(most: int) -> tuple[str, str]:
        no, yes = (_fill(template, [text.strip()[:most] for text in item], a) for a in answers)
        return no, yes

    low, high = 0, max(map(len, item))
    if all(map(fits, write(high))):
        return write(high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if all(map(fits, write(middle))) else (low, middle)
    if not low:
        raise InputError("The template alone fills the model's input. Raise --max-length.")
    return write(low)


def _fill(template: str, texts: Sequence[str], answer: str) -> str:
    # One pass, so that braces in a user's text are never taken for slots.
    return _SLOT.sub(
        lambda slot: answer if slot[1] == "answer" else texts[_FIELDS[slot[1]]], template
    )
