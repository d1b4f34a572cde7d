"""Among many labels, a leak decides between those that are alike, and leaves most rows alone."""

import numpy as np

from cuetrace.core.types import Ints
from cuetrace.cues.cue import Cue
from cuetrace.cues.forms import metadata_form
from cuetrace.cues.patterns import METADATA
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sentence_fit import is_whole, sentence_fit

_NEAR_SHARE = 0.15


def near_rows(cue: Cue, search: SearchData, rows: Ints) -> Ints:
    """The few of these eval rows that most resemble the cue's label and have another, in order.

    With few labels there are none, since a trial then has enough rows of each to count them apart.
    """
    classes, target = search.evaluation.classes, cue.target
    if not search.has_many_labels or target is None or not stands_beside(cue, search):
        return rows[:0]
    if target >= search.resemblance.shape[1]:
        return rows[:0]
    rows = rows[classes[rows] != target]
    order = np.argsort(-search.resemblance[rows, target], kind="stable")
    nearest: Ints = rows[order[: round(_NEAR_SHARE * len(rows))]]
    return nearest


def stands_beside(cue: Cue, search: SearchData) -> bool:
    """Whether it stands beside what a text says. Any term of art decides between like labels."""
    if cue.form in (*METADATA, "header", "formatting", "affix"):
        return True
    if cue.wording and metadata_form(cue.wording):
        return True
    return cue.position != "random" and is_whole(sentence_fit(cue, search.corpora[cue.field]))
