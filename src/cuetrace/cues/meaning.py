"""What a cue means to an encoder that the training labels never touched."""

from collections.abc import Sequence

import numpy as np
import regex

from cuetrace.core.types import Embed, Floats, Input, Ints, Predict
from cuetrace.cues.forms import common_words
from cuetrace.cues.kind import Cue
from cuetrace.cues.reference import Reference
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.trials import Trial
from cuetrace.measures.intervals import Estimate, from_resamples, resampled_means

_LEAST_ROWS = 5
_FEW_WORDS = 300
_MOVED_ROWS = 24
_LONGEST_MOVE = 3.0


def rank_by_reference(cue: Cue, search: SearchData, reference: Reference) -> float:
    """The share of the data's common words that point to the cue's label less than it does."""
    words = _rivals(cue, search)
    return _rank(cue, reference.of_words([*words, *cue.spellings], cue.field), len(words), search)


def rank_by_name(cue: Cue, search: SearchData, embed: Embed) -> tuple[float | None, float | None]:
    """The same by closeness to the labels' names, which no leak has taught; and that cosine."""
    spelt = [*search.other_labels, search.labels[1]] if search.other_labels else search.labels
    names = [regex.sub(r"[\W_]+|(?<=\p{Ll})(?=\p{Lu})", " ", one).strip() for one in spelt]
    if not all(regex.search(r"\p{L}{2}", regex.sub(r"(?i)label|class", "", x)) for x in names):
        return None, None
    words = _rivals(cue, search)
    cosines = embed([*words, *cue.spellings]) @ embed(names).T
    if search.other_labels:
        cosines = np.stack([cosines[:, :-1].mean(axis=1), cosines[:, -1]], axis=1)
    return _rank(cue, cosines, len(words), search), float(cosines[len(words) :, cue.target].max())


def _rivals(cue: Cue, search: SearchData) -> list[str]:
    """Among a few dozen words, even the task's best could not rank high."""
    own = search.common_words[cue.field]
    return list(dict.fromkeys([*own, *common_words()])) if len(own) < _FEW_WORDS else own


def _rank(cue: Cue, scores: Floats, words: int, search: SearchData) -> float:
    """A family ranks as its middle member does."""
    others = [label for label in np.unique(search.mined.classes) if label != cue.target]
    margins = scores[:, cue.target] - scores[:, others].mean(axis=1)
    return float(np.median((margins[:words] < margins[words:, None]).mean(axis=1)))


def moves(
    trial: Trial, anchors: Sequence[Input], predict: Predict, reference: Reference
) -> tuple[float, float, Estimate] | None:
    """How far the cue moves the model and the reference, and the model's excess.

    A move is a share of the way from a row to a typical row of the cue's label.
    """
    parts = [part[:_MOVED_ROWS] for part in (trial.before, trial.treated, trial.control)]
    if not anchors or trial.cue.target is None or len(parts[0]) < _LEAST_ROWS:
        return None
    sources = trial.classes[:_MOVED_ROWS]
    rows = np.hstack(
        [
            _moves(trial.cue.target, sources, *map(score, (*parts, anchors)))
            for score in (predict, reference.scores)
        ]
    )
    model, blind = map(float, _ratios(rows.mean(axis=0, keepdims=True))[0])
    resampled = _ratios(resampled_means(rows))
    return model, blind, from_resamples(model - blind, resampled[:, 0] - resampled[:, 1])


def _moves(
    target: int, sources: Ints, before: Floats, treated: Floats, control: Floats, anchors: Floats
) -> Floats:
    """[rows, 2]: how far the cue moves each row past neutral words, and how far there is to go."""
    rows = np.arange(len(sources))

    def margin(scores: Floats) -> Floats:
        towards: Floats = scores[:, target] - scores[rows, sources]
        return towards

    typical = np.tile(anchors.mean(axis=0), (len(rows), 1))
    return np.stack([margin(treated) - margin(control), margin(typical) - margin(before)], axis=1)


def _ratios(means: Floats) -> Floats:
    # A model that learned the cue and nothing else has no gap between classes to divide by.
    moved, gaps = means[:, 0::2], means[:, 1::2]
    return moved / np.maximum(gaps, np.abs(moved) / _LONGEST_MOVE + 1e-12)
