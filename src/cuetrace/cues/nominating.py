"""What the finders share when they nominate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuetrace.core.types import Bools, Labelled
from cuetrace.cues.corpus import LEAST_ROWS, association
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import Nominee
from cuetrace.cues.search_data import SearchData
from cuetrace.interventions.intervention import OfCue


def at_dose(cue: OfCue, search: SearchData) -> OfCue:
    """The cue, to be added as often as the rows of its label hold it."""
    return cue.dosed(search.as_read(cue.target), search.accepts)


def strongest(forms: Sequence[tuple[Cue, Bools]], rows: Labelled) -> Nominee:
    """Of a cue's forms, each with the rows that hold it, the one that goes most with a class."""
    sizes, found = np.bincount(rows.classes), []
    for cue, held in forms:
        inside = np.bincount(rows.classes[held], minlength=len(sizes))
        z = association(inside, held.sum(), sizes, len(rows))
        z[inside < LEAST_ROWS] = 0
        best = replace(cue, target=int(z.argmax()))
        found.append(Nominee(best, float(z.max()), len(forms) * len(sizes)))
    return max(found, key=lambda nominee: nominee.z)
