"""Candidates for the cause of a mistake. Each is tried only on rows that did not choose it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cuetrace.core.types import Floats, Input, Labelled
from cuetrace.core.wording import and_list
from cuetrace.cues.corpus import LEAST_ROWS, Corpus, association
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import MOST_MEMBERS
from cuetrace.cues.patterns import any_of
from cuetrace.cues.search_data import SearchData
from cuetrace.data.text import tokens
from cuetrace.errors.deleting import without_cue
from cuetrace.errors.mistakes import Mistake
from cuetrace.finders.phrase import Phrase
from cuetrace.finders.set import WordSet
from cuetrace.search.candidates import nominees

FOLDS = 3
"""A row's fold is its place among the wrong rows, modulo this."""

_CHOOSING_ROWS = 150
_BY_FINDERS = 6
_WORDS, _WORDS_WITH_NO_CONTRAST = 10, 30
_LEAST_WORD_ROWS = 2
_LEAST_Z = 1.5
_MARKING_Z = 3.0
_SIGNAL_LIFT, _MOST_SIGNALS, _NAMED_SIGNALS = 3.0, 200, 3
_SET_WORDS = 5
_MEMBER_CURES = 1 / 3


@dataclass(frozen=True)
class Candidate:
    cue: Cue
    by_fold: tuple[Cue | None, ...]
    """For each fold, the cue as the other folds chose it, if they did."""

    def at(self, row: int) -> Cue:
        return self.by_fold[row % FOLDS] or self.cue

    def taken_out(self, rows: Sequence[Input], donors: Sequence[Input]) -> dict[int, Input]:
        edited: dict[int, Input] = {}
        for fold, cue in enumerate(self.by_fold):
            bare = without_cue(cue, rows[fold::FOLDS], donors) if cue else {}
            edited |= {fold + FOLDS * at: item for at, item in bare.items()}
        return dict(sorted(edited.items()))


def candidates(mistake: Mistake, known: Sequence[Cue], search: SearchData) -> list[Candidate]:
    """A cue that came from the labels, as the `known` did, may be tried on every wrong row."""
    found: dict[object, list[Cue | None]] = {}
    known = [cue for cue in known if cue.target in mistake.targets]
    for cue in (*known, *_from_training(mistake, search)):
        found.setdefault(cue_key(cue), [cue] * FOLDS)
    for fold in range(FOLDS):
        rows = [x for at, x in enumerate(mistake.wrong.inputs) if at % FOLDS != fold]
        rows = rows[:_CHOOSING_ROWS]
        for cue in (*_by_finders(rows, mistake.contrast, search), *_words(rows, mistake.contrast)):
            by_fold = found.setdefault(cue_key(cue), [None] * FOLDS)
            by_fold[fold] = by_fold[fold] or replace(cue, target=mistake.targets[0])
    return [Candidate(next(filter(None, cues)), tuple(cues)) for cues in found.values()]


def cue_key(cue: Cue) -> tuple[object, ...]:
    return cue.kind, cue.field, *tokens(cue.text)


def marking_words(corpus: Corpus, classes: Sequence[int], lift: float = 1.0) -> list[str]:
    """The words that are clearly commoner in these classes, by that factor, the clearest first."""
    present = [k for k in classes if k < len(corpus.class_sizes)]
    inside, size = corpus.word_counts[:, present].sum(axis=1), corpus.class_sizes[present].sum()
    z = association(inside, corpus.word_rows, size, len(corpus.texts))
    z[inside * (len(corpus.texts) - size) < lift * (corpus.word_rows - inside) * size] = 0
    clear = np.argsort(-z, kind="stable")[: int((z >= _MARKING_Z).sum())]
    return [word for at in clear if (word := corpus.words[at])[:1].isalpha()]


def _from_training(mistake: Mistake, search: SearchData) -> Iterator[Cue]:
    """Words that taught the model this answer. It may not follow them enough for a trial."""
    rows = _rows_by_word(mistake.wrong.inputs)
    for corpus in search.corpora if search.training else ():
        words = marking_words(corpus, mistake.targets)
        testable = [word for word in words if rows[corpus.field, word] > _LEAST_WORD_ROWS]
        yield from (Phrase(word, corpus.field, mistake.targets[0]) for word in testable[:_WORDS])


def _by_finders(wrong: list[Input], right: list[Input], search: SearchData) -> list[Cue]:
    if min(len(wrong), len(right)) < LEAST_ROWS:
        return []
    rows = Labelled(right + wrong, np.repeat([0, 1], [len(right), len(wrong)]))
    data = SearchData(search.fields, rows, None, search.make_room, search.seed, ("right", "wrong"))
    found = sorted(nominees(replace(data, seeks_sides=False)), key=lambda nominee: -nominee.z)
    cues = [one.cue for one in found if one.cue.target == 1]
    # Phrases are many, and would crowd out the other kinds.
    phrases = [cue for cue in cues if isinstance(cue, Phrase)]
    return [cue for cue in cues if cue not in phrases[_BY_FINDERS:]]


def _words(wrong: list[Input], right: list[Input]) -> Iterator[Cue]:
    """A word in a few wrong rows is too rare for a finder, and may still be what turned them."""
    inside, outside = _rows_by_word(wrong), _rows_by_word(right)
    words = sorted(word for word, rows in inside.items() if rows >= _LEAST_WORD_ROWS)
    counts = np.array([inside[word] for word in words], dtype=np.float64)
    z: Floats = counts
    if right:
        held = counts + [outside[word] for word in words]
        z = association(counts, held, np.array(float(len(wrong))), len(wrong) + len(right))
    best = np.argsort(-z, kind="stable")[: _WORDS if right else _WORDS_WITH_NO_CONTRAST]
    return (Phrase(words[at][1], words[at][0]) for at in best if z[at] >= _LEAST_Z)


def _rows_by_word(rows: Sequence[Input]) -> Counter[tuple[int, str]]:
    return Counter(
        (field, word)
        for item in rows
        for field, text in enumerate(item)
        for word in set(tokens(text))
        if word[0].isalpha()
    )


def signal_words(
    mistake: Mistake, search: SearchData, rows: Sequence[Input], blamed: Sequence[Cue]
) -> Candidate | None:
    """All the training data's plain signs of the answer. A guard has many, and each is rare."""
    corpus, target = search.corpora[-1], mistake.targets[0]
    spared = {tokens(cue.text)[0] for cue in blamed if len(tokens(cue.text)) == 1}
    words = marking_words(corpus, mistake.targets, _SIGNAL_LIFT)[:_MOST_SIGNALS]
    words = [word for word in words if word not in spared and not search.accepts(word)]
    counts = _rows_by_word(rows)
    held = sorted(words, key=lambda word: -counts[corpus.field, word])
    members = tuple(word for word in held if counts[corpus.field, word])[:MOST_MEMBERS]
    if len(members) < 2:
        return None
    examples = and_list([f"“{word}”" for word in members[:_NAMED_SIGNALS]])
    name = f"a group of words such as {examples}"
    cue = WordSet(name, corpus.field, target, "random", any_of(words), members)
    return Candidate(cue, (cue,) * FOLDS)


def word_set(cures: Mapping[Candidate, Mapping[int, bool]]) -> Candidate | None:
    """Words that each turn too few rows to prove it. `cures` says which rows each one turned."""
    words = [one for one in cures if isinstance(one.cue, Phrase) and len(tokens(one.cue.text)) == 1]
    words.sort(key=lambda one: -sum(cures[one].values()))
    words = [one for one in words if one.cue.field == words[0].cue.field]
    by_fold = []
    for fold in range(FOLDS):
        seen = {
            one.cue: [cured for at, cured in cures[one].items() if at % FOLDS != fold]
            for one in words
            if one.by_fold[fold]
        }
        fit = [
            c for c, x in seen.items() if sum(x) >= max(_LEAST_WORD_ROWS, _MEMBER_CURES * len(x))
        ]
        by_fold.append(sorted(fit, key=lambda cue: -sum(seen[cue]))[:_SET_WORDS])
    members = [one.cue for one in words if any(one.cue in cues for cues in by_fold)]
    if len(members) < 2:
        return None
    return Candidate(_as_set(members), tuple(_as_set(x) if x else None for x in by_fold))


def _as_set(words: Sequence[Cue]) -> WordSet:
    members = tuple(word.text for word in words)
    name = "the words " + and_list([f"“{word}”" for word in members], len(members))
    return WordSet(name, words[0].field, words[0].target, "random", any_of(members), members)
