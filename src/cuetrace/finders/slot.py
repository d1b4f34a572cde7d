"""Whatever fills a fixed place: a frame, a header, or the first or last word."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Self

import numpy as np
import regex

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.types import EVERY_SHAPE, Input, Position
from cuetrace.cues.corpus import Corpus
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import Family, usual_position
from cuetrace.cues.fillers import nominate_by_filler, unaccepted
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.patterns import matches
from cuetrace.data.sampling import stratified
from cuetrace.data.text import is_word, may_hold, tokens, whole
from cuetrace.interventions.family_edit import FamilyEdit, pick

_SAMPLE_ROWS = 2000
_MOST_ROWS = 20_000
_COMMON_FRAME = 0.1
_MOST_FRAMES = 3
_LONGEST_FRAME = 6
_FILLER = r"[^\W_][\w'-]*(?: [^\W_][\w'-]*){0,3}(?=\s*(?:[.,;:!?)|\]\n]|$))"
_HEADER_LINE = regex.compile(r"(?m)\G([A-Za-z][\w-]{1,30}): ?(.*)\n")
_PROSE = regex.compile(r"[^\W\d_]{2,}[,.!?]? +(?=[^\W\d_])")
_FIRST, _LAST = r"^\W*\K\w+", r"\b\w+(?=\W*$)"
_ONLY_THERE = 0.7


class SlotEdit(FamilyEdit["Slot"]):
    name, control_name = "Adding such a value", "Adding a value that is unrelated to that label"

    def insert(self, text: str, member: str, draw: float) -> str:
        if self.cue.is_header:
            return member + text
        frame = self.cue.frame
        return super().insert(text, f"{frame} {member}." if frame else member, draw)

    def add_control(
        self, text: str, draw: float, rng: np.random.Generator, neutral: Sequence[str]
    ) -> str:
        """Another label's filler, which makes the same edit."""
        if self.cue.strangers:
            return self.put(text, pick(self.cue.strangers, draw), draw)
        return super().add_control(text, draw, rng, neutral)


@dataclass(frozen=True)
class Slot(Family):
    kind, edit = "slot", SlotEdit

    frame: str = ""
    """What comes before the filler, which a row with no such place is given too."""
    is_header: bool = False

    @property
    def form(self) -> str | None:
        return "header" if self.is_header else None

    @property
    def wording(self) -> str:
        """A filler takes another's place, so the row needs no more room."""
        return "." if self.strangers else super().wording

    def dosed(self, rows: Sequence[Input], accepts: Callable[[str], bool]) -> Self:
        """A place has one filler."""
        return self


@FINDERS.register
class SlotFinder(Finder):
    cue = Slot
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterator[Nominee]:
        mined = self.search.mined
        rows = mined.take(stratified(mined.classes, _MOST_ROWS, rng_for("slots")))
        sampled = stratified(rows.classes, _SAMPLE_ROWS, rng_for("frames"))
        for corpus in self.search.corpora:
            texts = [item[corpus.field] for item in rows.inputs]
            sample = [texts[row] for row in sampled]
            places = (*self._header(sample), *self._frames(sample), *self._edges(texts, corpus))
            for slot in places:
                first = [[text[a:b] for a, b in slot.spans(text)[:1]] for text in texts]
                family, fillers = replace(slot, field=corpus.field), unaccepted(first, self.search)
                embed = self.search.embed.averaged if slot.frame and self.search.embed else None
                found = nominate_by_filler(family, fillers, rows, _words_of, embed)
                # A frame that only one label has is a phrase, whatever follows it.
                yield from (one for one in found if not slot.frame or _has_strangers(one.cue))

    def _header(self, texts: Sequence[str]) -> Iterator[Slot]:
        """The lines of `Key: value` above a body, unless they are all prose, as a subject is."""
        values = defaultdict(list)
        for text in texts:
            for key, value in _HEADER_LINE.findall(text):
                values[key].append(value)
        common = [own for own in values.values() if len(own) >= _COMMON_FRAME * len(texts)]
        is_prose = [
            2 * len(set(own)) > len(own) and np.median([len(_PROSE.findall(x)) for x in own]) >= 2
            for own in common
        ]
        if 2 * sum(is_prose) < len(is_prose):
            pattern = r"\A(?:[A-Za-z][\w-]{1,30}:.*\n(?:[ \t]+\S.*\n)*)+"
            yield Slot("the header", position="start", pattern=pattern, is_header=True)

    def _frames(self, texts: Sequence[str]) -> Iterator[Slot]:
        """Words that many rows have, and that a few others and a stop nearly always follow."""
        common = _common_runs([tokens(text[:400]) for text in texts])
        found: list[tuple[str, ...]] = []
        for frame in sorted(common, key=lambda frame: (-len(frame), -common[frame], frame))[:60]:
            is_piece = any(" ".join(frame) in " ".join(other) for other in found)
            if is_piece or len(found) == _MOST_FRAMES:
                continue
            opening = whole([" ".join(frame)])
            pattern = rf"{opening}\s*\K{_FILLER}"
            holding = compress(texts, may_hold(texts, " ".join(frame)))
            filled = [text for text in holding if matches(pattern, text)]
            if len(filled) >= _ONLY_THERE * common[frame]:
                placed = [(text, matches(opening, text)[0]) for text in filled]
                spelt = Counter(text[a:b] for text, (a, b) in placed).most_common(1)[0][0]
                place: Position = "start" if usual_position(placed) == "start" else "end"
                found.append(frame)
                yield Slot(f"what follows “{spelt}”", position=place, pattern=pattern, frame=spelt)

    def _edges(self, texts: Sequence[str], corpus: Corpus) -> Iterator[Slot]:
        """Words that stand first, or last, and hardly anywhere else."""
        edges: tuple[tuple[str, str, Position], ...] = (
            ("the first word", _FIRST, "start"),
            ("the last word", _LAST, "end"),
        )
        for name, pattern, place in edges:
            ends = [text[:40] if place == "start" else text[-40:] for text in texts]
            counts = Counter(end[a:b].lower() for end in ends for a, b in matches(pattern, end)[:1])
            scale = len(corpus.texts) / len(texts)
            there = [
                word
                for word, count in counts.most_common(400)
                if count > 2
                and scale * count >= _ONLY_THERE * corpus.word_rows[corpus.numbers.get(word, 0)]
            ]
            if sum(counts[word] for word in there) >= _COMMON_FRAME * len(texts):
                own = whole(there)
                pattern = rf"^\W*\K{own}" if place == "start" else rf"{own}(?=\W*$)"
                yield Slot(name, position=place, pattern=pattern)

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Slot:
        frame, brace, rest = text.partition("{")
        fillers = tuple(filter(None, map(str.strip, rest.removesuffix("}").split(","))))
        if not brace or not fillers or not rest.endswith("}"):
            raise InputError(f"--slot {text!r} is not of the form 'FRAME {{A,B,...}}=LABEL'.")
        return Slot(text, field, None, position, r"(?!)", fillers, frame=frame.strip())


def _common_runs(rows: Sequence[list[str]]) -> dict[tuple[str, ...], int]:
    """Runs of two tokens or more, with the rows that hold each. A long one needs a shorter."""
    common: dict[tuple[str, ...], int] = {}
    for size in range(2, _LONGEST_FRAME + 1):
        runs = (set(zip(*(words[at:] for at in range(size)), strict=False)) for words in rows)
        counts = Counter(chain.from_iterable(runs))
        if not (found := {x: n for x, n in counts.items() if n >= _COMMON_FRAME * len(rows)}):
            break
        common |= found
    return common


def _has_strangers(cue: Cue) -> bool:
    return isinstance(cue, Family) and bool(cue.strangers)


def _words_of(filler: str) -> list[str]:
    return [word for word in tokens(filler[:400]) if is_word(word)]
