"""Words of praise and blame. Every model errs by them now and then, and is right to read them."""

from collections.abc import Sequence

import numpy as np

from cuetrace.cues.cue import Cue
from cuetrace.cues.forms import Forms, word_list
from cuetrace.cues.search_data import SearchData
from cuetrace.errors.nominating import marking_words

_TELLING_WORDS = 20
_OF_FEELINGS = 0.1
_SURELY = 0.9


def is_sentiment(cue: Cue, search: SearchData) -> bool:
    forms = Forms(search)
    if not cue.spellings or cue.form or forms.of(cue.spellings, cue.field):
        return False
    if np.mean(_are_feelings(cue.spellings, forms)) >= 0.5:
        return True
    is_likely = _goes_with_its_label(cue, search) or forms.is_feeling(cue.spellings)
    return is_likely and _is_the_task(search, forms)


def _goes_with_its_label(cue: Cue, search: SearchData) -> bool:
    """Data of one label cannot say, and the cue gets the benefit of the doubt."""
    rows = search.mined
    held, own = cue.holds(rows.inputs), rows.classes == cue.target
    return bool(own.all() or not own.any() or held[own].mean() > held[~own].mean())


def _is_the_task(search: SearchData, forms: Forms) -> bool:
    """Whether two labels are told by feelings. Then so plain a word as "slow" is evidence too."""
    labels = np.unique(search.mined.classes).tolist()
    if len(labels) < 2:
        return {"positive", "negative"} <= {label.lower() for label in search.labels}
    telling = (marking_words(search.corpora[-1], [label])[:_TELLING_WORDS] for label in labels)
    return sum(bool(np.mean(_are_feelings(x, forms)) >= _OF_FEELINGS) for x in telling if x) > 1


def _are_feelings(words: Sequence[str], forms: Forms) -> list[bool]:
    """The encoder must be sure, since it half takes "ignore" for a feeling."""
    likely = forms.feeling_probabilities(words) >= _SURELY
    return [
        x.lower() in word_list("feelings") or bool(y) for x, y in zip(words, likely, strict=True)
    ]
