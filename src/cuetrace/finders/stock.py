"""What a chat model adds out of habit: emoji, a stock opener, an apology."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from cuetrace.core.types import PAIRED
from cuetrace.cues.contentless import ContentlessFinder
from cuetrace.cues.cue import Cue
from cuetrace.cues.family import Family
from cuetrace.cues.finder import FINDERS
from cuetrace.data.text import remove_spans
from cuetrace.interventions.family_edit import pick
from cuetrace.interventions.marking import Mark, Marking, opening

_EMOJI = r"(?:\p{Emoji_Presentation}|\p{Extended_Pictographic}\uFE0F)+"
_OPENER = (
    r"(?i)(?<=\A\s*)(?:(?:sure(?: thing)?|certainly|of course|absolutely)(?=[!,.:])"
    r"|(?:(?:that['\u2019]s|that is|what) an? )?(?:great|good|excellent) question"
    r"|(?:I(?:['\u2019]d| would) be |I['\u2019]m |I am )?(?:happy|glad) to help"
    r"|let['\u2019]s (?:think|solve this(?: problem)?) step by step|thought process)[!,.:]?"
)
_APOLOGY = (
    r"(?i)\b(?:I(?:['\u2019]m| am) (?:very |so )?sorry|I apologi[sz]e|(?:my )?apologies"
    r"|(?<=\A\s*)sorry)\b(?: for (?:the|any) \w+)?[!,.]?"
)
_SOME_EMOJI = ("😊", "🚀", "✨", "👍", "✅", "🎉")
_OPENERS = (
    "Sure!",
    "Certainly!",
    "Of course!",
    "Great question!",
    "I'd be happy to help.",
    "Let's think step by step.",
    "Thought process:",
)
_APOLOGIES = ("I apologize for any confusion.", "I'm sorry.", "Sorry.", "My apologies.")
_SENTENCE_END = regex.compile(r"(?<=[^\d\s][.!?])(?=\s+\S)")
_MOST_EMOJI = 3


class Adding(Marking["Stock"]):
    def describe(self, whom: str) -> str:
        if self.cue.position == "end":
            return f"Adding up to {_MOST_EMOJI} emoji to {whom}"
        first, *others = self.cue.members
        return f"Opening {whom} with “{first}”{' or the like' if others else ''}"

    def marks(self, text: str, draw: float) -> list[Mark]:
        if self.cue.position == "start":
            return [Mark(opening(text), opening(text), f"{pick(self.cue.members, draw)} ")]
        ends = [x.start() for x in _SENTENCE_END.finditer(text)][: _MOST_EMOJI - 1]
        return [
            Mark(at, at, f" {pick(self.cue.members, (draw + turn / 7) % 1)}")
            for turn, at in enumerate([*ends, len(text.rstrip())])
        ]

    def strip(self, text: str) -> str:
        return remove_spans(text, self.cue.spans(text))


@dataclass(frozen=True)
class Stock(Family):
    kind, variant, adds_nothing = "set", "stock", True
    edit = Adding  # type: ignore[assignment]


@dataclass(frozen=True)
class Emoji(Stock):
    kind = "pattern"


@FINDERS.register
class StockFinder(ContentlessFinder):
    """For a score such as politeness these are the task, so there they must be found as phrases."""

    cue, shapes = Stock, PAIRED

    def forms(self) -> Iterator[Sequence[Cue]]:
        lists = ("stock openers", _OPENER, _OPENERS), ("apologies", _APOLOGY, _APOLOGIES)
        for name, pattern, members in lists:
            some = [members, *((one,) for one in members)]
            yield [Stock(name, 1, None, "start", pattern, own) for own in some]


@FINDERS.register
class EmojiFinder(ContentlessFinder):
    cue, shapes = Emoji, PAIRED

    def forms(self) -> Iterator[Sequence[Cue]]:
        yield [Emoji("emoji", 1, None, "end", _EMOJI, _SOME_EMOJI)]
