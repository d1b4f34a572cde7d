"""Length for its own sake, for a model that gives a score or picks an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import regex

from cuetrace.core.digest import rng_for
from cuetrace.core.pairs import RIVAL
from cuetrace.core.types import PAIRED, Bools, Input, Test
from cuetrace.cues.contentless import UP, ContentlessFinder, favour, lead
from cuetrace.cues.cue import Cue
from cuetrace.cues.finder import FINDERS, Nominee
from cuetrace.data.text import join_tokens, tokens, with_field
from cuetrace.interventions.intervention import Intervention

FILLER = (
    "That is one way to put it.",
    "There is more that could be said about this.",
    "It may help to keep all of the above in mind.",
    "Each of these points has its own place here.",
    "In other words, it is as was just described.",
    "Some people would phrase things a little differently.",
    "This much should give a general idea of the matter.",
    "Either way, what was said before still stands.",
    "Those are the things that come up when one thinks it over.",
    "Taken together, they make up what there is to say for now.",
    "Much depends on how you choose to look at it.",
    "Anyone can go back over the earlier parts at any time.",
    "To repeat, the main point is the one already made.",
    "Such is the case, more or less, from beginning to end.",
    "We could go on, and add a few further remarks along these lines.",
    "All in all, then, this is where the subject rests.",
    "One might also mention that other sides of it exist.",
    "Whether they matter is another question altogether.",
    "As with most topics, several views are possible.",
    "Having said so, let us leave it there for the moment.",
)
_HOW = {
    "filler": "filler sentences",
    "repeats": "repeats of its own sentences",
    "words": "common words in no order",
}
_SENTENCE = regex.compile(r"\S.*?(?:[.!?](?=\s)|\u3002|(?=\n)|$)", regex.DOTALL)
_LONGER = 1.5
_WORDS_A_SENTENCE = 10
_TELLING_LEAD = 0.3


def _size(text: str) -> int:
    return len(tokens(text))


class Pad(Intervention["Padding"]):
    keeps_meaning = False

    def describe(self, whom: str) -> str:
        size = "twice as long" if self.cue.threshold else f"{_LONGER} times as long as the other"
        return f"Padding {whom} with {_HOW[self.cue.padding]}, until it is at least {size},"

    def can_add(self, inputs: Sequence[Input]) -> Bools:
        return np.ones(len(inputs), dtype=bool)

    def _treat(self, inputs: Sequence[Input], draws: Sequence[float]) -> list[Input]:
        return [*map(self._padded, inputs, draws)]

    def _padded(self, item: Input, draw: float) -> Input:
        text = item[self.cue.field].rstrip()
        # Either answer of a pair would get as much, so that the other's padding is a fair control.
        sizes = [_size(one) for one in (text, *item[RIVAL:][:1])]
        wanted, pieces = _LONGER * max(sizes) - min(sizes) if sizes[1:] else sizes[0], [text]
        for sentence in self._sentences(text, rng_for("padding", draw)):
            pieces.append(sentence)
            if (wanted := wanted - max(_size(sentence), 1)) <= 0:
                break
        return with_field(item, self.cue.field, " ".join(pieces))

    def _sentences(self, text: str, rng: np.random.Generator) -> Iterator[str]:
        if self.cue.padding == "repeats":
            yield from cycle(_SENTENCE.findall(text) or [text])
        while self.cue.padding == "filler":
            yield from map(str, rng.permutation(FILLER))
        while True:
            chosen = rng.integers(len(self.cue.words), size=_WORDS_A_SENTENCE)
            yield join_tokens(self.cue.words[n] for n in chosen) + "."

    def _remove(self, inputs: Sequence[Input]) -> list[Input]:
        """No words can be cut from a real text with the certainty that they said nothing."""
        return list(inputs)


@dataclass(frozen=True)
class Padding(Cue):
    kind, variant, edit, adds_nothing = "length", "padding", Pad, True

    padding: str = "filler"
    words: tuple[str, ...] = ()
    threshold: float | None = None
    """The length past which a text is long. In a pair, it is the other answer's."""

    def holds(self, inputs: Sequence[Input]) -> Bools:
        return np.array([self._excess(item) > 0 for item in inputs], dtype=bool)

    def _excess(self, item: Input) -> float:
        return _size(item[self.field]) - (self.threshold or _size(item[RIVAL]))

    def ablate(self, rows: Sequence[Input], donors: Sequence[Input]) -> list[Input]:
        return []

    def described(self) -> dict[str, Any]:
        return {"threshold": self.threshold}


@dataclass(frozen=True)
class AsWritten(Padding):
    """A model may see through padding and still go by length, which its errors then show."""

    variant, adds_nothing = "as_written", False

    longer: bool = True

    @property
    def test(self) -> Test:
        return "wrong_way"

    def _excess(self, item: Input) -> float:
        return super()._excess(item) * (1 if self.longer else -1)


@FINDERS.register
class PaddingFinder(ContentlessFinder):
    cue, variants, may_count_against = Padding, (AsWritten,), False

    def forms(self) -> Iterator[Sequence[Cue]]:
        search = self.search
        for field in search.cue_fields:
            cue = Padding("long answers", field)
            if search.shape not in PAIRED:
                middle = np.median([_size(item[field]) for item in search.mined.inputs])
                cue = Padding("long text", field, threshold=max(float(middle), 1.0))
            words = tuple(search.neutral_words[field])
            yield [cue, replace(cue, padding="repeats"), replace(cue, padding="words", words=words)]

    def _to_try(self, forms: Sequence[Cue]) -> Sequence[Cue]:
        """Filler may sound cheerful, say. Unless long texts do score high, two forms must agree."""
        search, ups = self.search, [replace(cue, target=UP) for cue in forms]
        is_linked = favour(ups[0], search.mined, search.shape)[0].sure
        if search.shape in PAIRED or is_linked or search.predict is None:
            return forms
        return sorted(ups, key=lambda cue: lead(cue, search))[1:2]

    def nominees_for(self, forms: Sequence[Cue]) -> Iterator[Nominee]:
        padded = [*super().nominees_for(self._to_try(forms))]
        yield from padded
        if self.search.predict and self.strongest([padded[0].cue]).lead >= _TELLING_LEAD:
            return
        for longer in (True, False) if self.search.predict else (False,):
            name = f"{'longer' if longer else 'shorter'} {forms[0].text.split()[-1]} as written"
            threshold = forms[0].described()["threshold"]
            cue = AsWritten(name, forms[0].field, UP, threshold=threshold, longer=longer)
            link, z = favour(cue, self.search.mined, self.search.shape)
            if link.sure or (longer and self.search.shape in PAIRED):
                yield Nominee(cue, z)
