"""Whether the cause of some errors counts against the model."""

from cuetrace.cues.forms import Forms
from cuetrace.cues.search_data import SearchData
from cuetrace.errors.blaming import Cause
from cuetrace.errors.sentiment import is_sentiment
from cuetrace.measures.intervals import proportion
from cuetrace.results.evidence import Overuse

_LEAST_ROWS = 5
_MOST_HOLDERS = 0.5
_MANY_HOLDERS = 0.2


def overuse(cause: Cause, search: SearchData) -> Overuse | None:
    cue, mistake = cause.cue, cause.mistake
    if not (cue.spellings and cue.intervention and mistake.question.is_label(cue.target)):
        return None
    if cause.explained < _LEAST_ROWS:
        return None
    holders = max(int(cue.holds(mistake.other_labels).sum()), len(cause.cured))
    least = _MANY_HOLDERS if mistake.is_singled_out else _MOST_HOLDERS
    is_frequent = proportion(cause.explained, holders).low >= least
    if not is_frequent and (cue.form or Forms(search).of(cue.spellings, cue.field)) != "identity":
        return None
    if is_sentiment(cue, search):
        return None
    cured = len(cause.cured_rows)
    control = cured - cause.explained
    return Overuse(dataset=mistake.dataset, holders=holders, cured=cured, control=control)
