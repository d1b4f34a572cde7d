"""New training rows in which a cue points the wrong way. The rows they come from stay whole."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cuetrace.core.types import Input, Ints, Labelled
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.text import is_word, join_tokens, sentence_spans, token_spans, tokens, with_field

_LEAST_DONORS = 5
_LEAST_HOST_WORDS = 5
_LEAST_MENTIONS = 8
_MOST_MENTIONED = 0.1
_MOST_COUNTER_ROWS = 0.15


class Copy(NamedTuple):
    source: int
    """The row whose label, and whose other cells, it has."""
    item: Input


def joined(cue: SideCue, rows: Labelled, rng: Generator) -> Iterator[Copy]:
    """Each row with a second real text of its label, from the other side of the style.

    A label that has no other side borrows from each of the rest alike, which favours none of them.
    """
    held = cue.holds(rows.inputs)
    donors: dict[bool, dict[int, Ints]] = {True: {}, False: {}}
    for side, of_side in donors.items():
        for label in np.unique(rows.classes).tolist():
            if (
                len(own := np.flatnonzero((held == side) & (rows.classes == label)))
                >= _LEAST_DONORS
            ):
                of_side[label] = own
    for row, (item, label) in enumerate(zip(rows.inputs, rows.classes.tolist(), strict=True)):
        if other := donors[not held[row]]:
            donor = rng.choice(other[label if label in other else int(rng.choice([*other]))])
            texts = item[cue.field], rows.inputs[donor][cue.field]
            # In either order, since a model may read only the start.
            text = join_tokens(texts[:: rng.choice([1, -1])])
            yield Copy(row, with_field(item, cue.field, text))


def swapped(cue: SideCue, rows: Labelled, rng: Generator) -> Iterator[Copy]:
    """Each row with the topic's sentences taken out, or with another row's put in."""
    texts, held = [item[cue.field] for item in rows.inputs], cue.holds(rows.inputs)
    sentences = [[text[a:b] for a, b in sentence_spans(text)] for text in texts]
    topical = [own for row in np.flatnonzero(held) if (own := cue.movable(texts[row]))]
    counts = np.array([*map(len, sentences)])
    plain = [sentences[row] for row in np.flatnonzero(~held & (counts > 1))]
    if not topical:
        return
    # Where the rows without the topic say something else in its place, the two are exchanged.
    at = {"start": 0, "end": -1}.get(cue.position)
    has_rival = bool(plain) and np.median(counts[held]) - np.median(counts[~held]) < 1
    for row, item in enumerate(rows.inputs):
        if held[row]:
            text = cue.ablate([item], [])[0][cue.field]
            if at is not None and has_rival and text != texts[row]:
                text = cue.put(text, plain[rng.integers(len(plain))][at], 0.0)
        else:
            text = texts[row]
            if at is not None and has_rival and counts[row] > 1:
                start, end = sentence_spans(text)[at]
                text = (text[:start] + text[end:]).strip()
            text = cue.put(text, join_tokens(topical[rng.integers(len(topical))]), rng.random())
        if text != texts[row]:
            yield Copy(row, with_field(item, cue.field, text))


def fitted(cue: Cue, rows: Labelled, rng: Generator) -> Iterator[Copy]:
    """Other labels' rows, with the cue in place of a word that has the neighbours it really has."""
    held, fillers = cue.holds(rows.inputs), defaultdict(list)
    for text in (rows.inputs[row][cue.field] for row in np.flatnonzero(held)):
        for start, end in cue.spans(text):
            frame = "".join(tokens(text[:start])[-1:]), "".join(tokens(text[end:])[:1])
            if any(word and is_word(word) for word in frame):
                fillers[frame].append(text[start:end])

    def copies() -> Iterator[Copy]:
        for row in rng.permutation(np.flatnonzero(~held & (rows.classes != cue.target))).tolist():
            text = rows.inputs[row][cue.field]
            spans = token_spans(text)
            words = ["", *(text[a:b].lower() for a, b in spans), ""]
            places = [
                (span, fillers[frame])
                for n, span in enumerate(spans)
                if (frame := (words[n], words[n + 2])) in fillers and is_word(words[n + 1])
            ]
            if places and len(spans) >= _LEAST_HOST_WORDS:
                (start, end), spelt = places[rng.integers(len(places))]
                text = text[:start] + spelt[rng.integers(len(spelt))] + text[end:]
                yield Copy(row, with_field(rows.inputs[row], cue.field, text))

    return islice(copies(), int(held.sum()))


def mentioning(cue: Cue, rows: Labelled, rng: Generator) -> Iterator[Copy]:
    """Other labels' rows, with the cue in brackets.

    A word of the task could change the label if it were put into a sentence. As many rows of its
    own label get a neutral word in brackets, or the brackets would be the next cue.
    """
    held, own = cue.holds(rows.inputs), rows.classes == cue.target
    wanted = max(int((held & own).sum()), _LEAST_MENTIONS * len(cue.spellings))
    search = SearchData(("",) * (cue.field + 1), rows, None, lambda inputs, _: list(inputs))
    for hosts, words in ((~own & ~held, cue.spellings), (own, search.neutral_words[cue.field])):
        chosen = rng.permutation(np.flatnonzero(hosts))
        chosen = chosen[: min(wanted, int(_MOST_MENTIONED * len(rows)))]
        for row, word in zip(chosen.tolist(), cycle(rng.permutation(len(words)))):
            item, aside = rows.inputs[row], f"({words[word]})"
            text = join_tokens((item[cue.field].strip(), aside)[:: rng.choice([1, -1])])
            yield Copy(row, with_field(item, cue.field, text))


def contradicting(cue: Cue, rows: Labelled, rng: Generator) -> Iterator[Copy]:
    """The rows that the cue itself knows how to make. Each borrows a real row of its label."""
    of_class = {k: np.flatnonzero(rows.classes == k) for k in np.unique(rows.classes).tolist()}
    made = islice(cue.counter_rows(rows, rng), int(_MOST_COUNTER_ROWS * len(rows)))
    return (Copy(int(rng.choice(of_class[label])), item) for item, label in made)
