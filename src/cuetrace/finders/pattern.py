"""Things of one shape: numbers, ids, dates, prices, links, handles, tags, markup and affixes."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import regex

from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import EVERY_SHAPE, Position
from cuetrace.cues.corpus import LEAST_ROWS, Corpus
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import Family, commonest, usual_position
from cuetrace.cues.fillers import is_varied, nominate_by_filler, unaccepted
from cuetrace.cues.finder import FINDERS, Finder, Nominee
from cuetrace.cues.nominating import strongest
from cuetrace.cues.patterns import METADATA, matches
from cuetrace.data.text import Span, token_spans
from cuetrace.interventions.family_edit import FamilyEdit

# A name, its pattern, its form, and a quick test that most texts fail.
_SHAPES = (
    ("links", METADATA["link"], "link", r"://|www\."),
    ("e-mail addresses", METADATA["address"], "address", "@"),
    ("handles", METADATA["handle"], "handle", "@|[ru]/"),
    ("hashtags", METADATA["hashtag"], "hashtag", "#"),
    ("markup", METADATA["markup"], "markup", r"[<&[{]"),
    ("dates", METADATA["date"], "date", r"\d"),
    ("ids", METADATA["id"], "id", r"\d"),
    ("long numbers", METADATA["number"], "number", r"\d"),
    ("times of day", r"(?i)\b\d\d? ?: ?\d\d(?::\d\d)?(?: ?[ap]m)?\b", "date", r"\d"),
    ("prices", r"\p{Sc} ?\d[\d,]*(?:\.\d+)?|\b\d[\d,]*(?:\.\d+)? ?\p{Sc}", None, r"\d"),
    ("numbers", r"(?<![\w.,:/#@\p{Sc}-])\d{1,4}(?:[.,]\d+)*(?![\w/:-])", None, r"\d"),
)
_REUSED = ("handle", "hashtag", "markup")
_WORD = regex.compile(r"\D+$")
_LONGEST_AFFIX = 5
_LEAST_STEMS = 8
_MOST_AFFIXES = 2
_LEAST_PURITY = 0.95
_LEAST_SHARE = 0.1


class PatternEdit(FamilyEdit["Pattern"]):
    def renewed(self, member: str, draw: float) -> str:
        """With new digits, or a new end to a link, so that no row has had it before."""
        rng, shape = rng_for("member", draw), self.cue.shape
        if shape == "planted":
            return str(regex.sub("#", lambda _: str(rng.integers(10)), self.cue.text))
        if shape not in ("id", "number", "link"):
            return member
        changed: str = regex.sub(r"(?<=\d)\d", lambda _: str(rng.integers(10)), member)
        if shape == "link":
            letters = list(string.ascii_letters)
            changed = regex.sub(
                r"(?<=[^/]/)\w+$", lambda m: "".join(rng.choice(letters, len(m[0]))), member
            )
        return changed

    def insert(self, text: str, member: str, draw: float) -> str:
        spans = [x for x in token_spans(text) if text[x[0]].isalpha()] if self.cue.glued else []
        if not spans:
            return super().insert(text, member, draw)
        at = spans[int(draw * len(spans))][self.cue.glued == "after"]
        return text[:at] + member + text[at:]


@dataclass(frozen=True)
class Pattern(Family):
    kind, edit = "pattern", PatternEdit
    in_a_sentence: ClassVar = {
        "the beginning “": "words that start with “",
        "the ending “": "words that end in “",
    }

    shape: str | None = None
    glued: str = ""
    """For an affix, `before` or `after` a word."""

    @property
    def form(self) -> str | None:
        return self.shape


@FINDERS.register
class PatternFinder(Finder):
    cue, is_exhaustive = Pattern, True
    shapes = EVERY_SHAPE

    def nominate(self) -> Iterator[Nominee]:
        for corpus in self.search.corpora:
            for name, pattern, shape, hint in _SHAPES:
                may_match = regex.compile(hint).search
                # An empty list for each row would keep the garbage collector busy.
                spans = [matches(pattern, t) if may_match(t) else () for t in corpus.texts]
                if sum(map(bool, spans)) >= LEAST_ROWS:
                    family = Pattern(name, corpus.field, pattern=pattern, shape=shape)
                    yield from self._as_found(family, spans, corpus)
            yield from self._affixes(corpus)

    def _as_found(
        self, family: Pattern, spans: Sequence[Sequence[Span]], corpus: Corpus
    ) -> Iterator[Nominee]:
        each = zip(corpus.texts, spans, strict=True)
        fillers = unaccepted([tuple(t[a:b] for a, b in own) for t, own in each], self.search)
        best = strongest([(family, np.array([bool(own) for own in fillers]))], self.search.mined)
        rows = np.flatnonzero(corpus.classes == best.cue.target).tolist()
        placed = [(corpus.texts[row], span) for row in rows for span in spans[row]]
        members = [text for row in rows for text in fillers[row]]
        family = replace(family, position=usual_position(placed))
        if family.shape in _REUSED:  # which one it is may tell more than that there is one
            yield from nominate_by_filler(family, fillers, self.search.mined, lambda x: [x.lower()])
        if is_varied(members):
            found = replace(family, target=best.cue.target, members=commonest(members))
            yield replace(best, cue=found)

    def _affixes(self, corpus: Corpus) -> Iterator[Nominee]:
        """Letters stuck to many ordinary words, in one label's rows and hardly any others."""
        stems, counts = defaultdict(list), corpus.word_counts
        known = {w for w, rows in zip(corpus.words, corpus.word_rows, strict=True) if rows > 1}
        for number, word in enumerate(corpus.words):
            longest = min(_LONGEST_AFFIX, len(word) - 2) if _WORD.match(word) else 0
            for size in range(1, longest + 1):
                if word[:-size] in known:
                    stems["after", word[-size:]].append(number)
                if word[size:] in known:
                    stems["before", word[:size]].append(number)
        sizes = np.maximum(corpus.class_sizes, 1)
        tested = {key: words for key, words in stems.items() if len(words) >= _LEAST_STEMS}
        pure = Counter[tuple[str, str]]()
        for key, words in tested.items():
            rates = counts[words].sum(axis=0) / sizes
            if rates.max() >= max(_LEAST_PURITY * rates.sum(), _LEAST_SHARE):
                pure[key] = rates.max()
        for (side, affix), _ in pure.most_common(_MOST_AFFIXES):
            escaped, name = regex.escape(affix), "ending" if side == "after" else "beginning"
            pattern = rf"(?i)(?<=\w){escaped}\b" if side == "after" else rf"(?i)\b{escaped}(?=\w)"
            text = f"the {name} “{affix}”"
            cue = Pattern(
                text, corpus.field, pattern=pattern, members=(affix,), shape="affix", glued=side
            )
            best = strongest([(cue, cue.holds(self.search.mined.inputs))], self.search.mined)
            yield replace(best, tests=best.tests * len(tested))

    def asked_for(self, settings: AuditSettings) -> Iterator[Cue]:
        mined = self.search.mined
        for pattern in settings.forbid_pattern:
            found = False
            for field in self.search.cue_fields:
                texts = [item[field] for item in (*mined.inputs, *self.search.evaluation.inputs)]
                if placed := [(text, span) for text in texts for span in matches(pattern, text)]:
                    members, found = commonest(text[a:b] for text, (a, b) in placed), True
                    cue = Pattern(pattern, field, None, usual_position(placed), pattern, members)
                    yield strongest([(cue, cue.holds(mined.inputs))], mined).cue
            if not found:
                raise InputError(
                    f"--forbid-pattern {pattern!r} matches no row, so there is no example to test "
                    "it with. Check it, pass --train, or give an example with --forbid."
                )

    @classmethod
    def to_plant(cls, text: str, field: int, position: Position) -> Pattern:
        if "#" not in text:
            raise InputError(
                f"--pattern {text!r} needs a # for each digit, as in 'REF-#####=LABEL'."
            )
        return Pattern(
            text, field, None, position, r"(?!)", (text.replace("#", "0"),), shape="planted"
        )
