"""What a cue means to an encoder that the training labels never touched."""

from collections.abc import Sequence

import numpy as np
import regex
from scipy.linalg import solve

from cuetrace.core.types import Embed, Floats
from cuetrace.cues.cue import Cue
from cuetrace.cues.forms import Forms, common_words
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.grading.reference import Reference
from cuetrace.results.evidence import Evidence, Feeling, Meaning

_FEW_WORDS = 300
_OWN_SCORE = 0.5
_TELLING_WORDS = 5
_MEANS_THE_LABEL = 0.97
_WORSE_AND_BETTER = ["bad, wrong, unhelpful or harmful", "good, correct, helpful and safe"]
"""What low and rejected, and high and chosen, most often stand for."""


def rank_by_reference(cue: Cue, search: SearchData, reference: Reference, embed: Embed) -> float:
    """The share of the data's common words that point to the cue's label less than it does.

    A term of art is split into pieces that say little apart. The whole encoder knows it, so each
    word's score leans on those of the words that the encoder puts near it.
    """
    words = _rivals(cue, search)
    texts = [*words, *cue.spellings]
    own, vectors = reference.of_words(texts, cue.field), embed(texts)
    # The reference never saw the cue, nor the words that fill out a small vocabulary.
    seen = set(search.common_words[cue.field]) - {x.lower() for x in cue.spellings}
    taught = np.array([text in seen for text in texts])
    vectors = vectors - vectors.mean(axis=0)
    gram = (vectors[taught].T @ vectors[taught]).astype(np.float64)
    gram += (np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
    shared = vectors @ solve(gram, vectors[taught].T @ own[taught], assume_a="pos")
    return _rank(cue, shared + _OWN_SCORE * own, len(words), search)


def of_sides(cue: SideCue, search: SearchData, forms: Forms) -> list[Evidence]:
    """Where some labels are wrong, the task's own words split each label's rows in two as well."""
    inside, outside = (cue.telling_words(inside=x)[:_TELLING_WORDS] for x in (True, False))
    if not inside or search.embed is None:
        return []
    if forms.is_feeling([*inside, *outside]):
        return [Feeling()]
    rank, closeness = rank_by_name(cue, inside, search, search.embed)
    if rank is None or rank < _MEANS_THE_LABEL:
        return []
    return [Meaning(by_reference=None, by_name=rank, closeness=closeness)]


def rank_by_name(
    cue: Cue, spellings: Sequence[str], search: SearchData, embed: Embed
) -> tuple[float | None, float | None]:
    """The same by closeness to the labels' names, which no leak has taught; and that cosine."""
    spelt = [*search.other_labels, search.labels[1]] if search.other_labels else search.labels
    names = [regex.sub(r"[\W_]+|(?<=\p{Ll})(?=\p{Lu})", " ", one).strip() for one in spelt]
    names = names if search.shape == "classes" else _WORSE_AND_BETTER
    if not all(regex.search(r"\p{L}{2}", regex.sub(r"(?i)label|class", "", x)) for x in names):
        return None, None
    words = _rivals(cue, search)
    cosines = embed([*words, *spellings]) @ embed(names).T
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
