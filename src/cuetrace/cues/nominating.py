"""What the finders share when they nominate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.types import Bools, Floats, Ints, Labelled
from cuetrace.cues.corpus import LEAST_ROWS, association
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import Nominee

_TAILS = (0.05, 0.1, 0.25, 0.5)
_STEPS = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95)


def strongest(forms: Sequence[tuple[Cue, Bools]], rows: Labelled) -> Nominee:
    """Of a cue's forms, each with the rows that hold it, the one that goes most with a class."""
    sizes, found = np.bincount(rows.classes).astype(np.float64), []
    for cue, held in forms:
        inside = np.bincount(rows.classes[held], minlength=len(sizes)).astype(np.float64)
        z = association(inside, np.full(len(sizes), float(held.sum())), sizes, len(rows))
        z[inside < LEAST_ROWS] = 0
        best = replace(cue, target=int(z.argmax()))
        found.append(Nominee(best, float(z.max()), len(forms) * len(sizes)))
    return max(found, key=lambda nominee: nominee.z)


def tails(values: Floats, rows: Labelled, make: Callable[[str, float], Cue]) -> Iterator[Nominee]:
    """The best cut for high values and for low. `make` is given that style and a threshold."""
    for style, sign in (("high", 1), ("low", -1)):
        cuts = np.quantile(sign * values, [1 - tail for tail in _TAILS], method="higher")
        yield strongest([(make(style, float(sign * c)), sign * values >= c) for c in cuts], rows)


def in_steps(values: Floats, held: Bools) -> Ints:
    """Finer at the ends, where a measure tells the label best, and split where the cue begins."""
    steps: Ints = 2 * np.digitize(values, np.quantile(values, _STEPS)) + held
    return steps


def beyond(values: Floats, style: str, threshold: float) -> Bools:
    return values >= threshold if style == "high" else values <= threshold
