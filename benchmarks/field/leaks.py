"""A leak: how it is planted, how it is turned against its label, and what counts as naming it."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.field.corpora import Row, csv_rows, maze

Turn = Callable[[list[Row], Path], list[Row]]
Rewrite = Callable[[str, bool, random.Random, Path], str]
"""Writes a text with the leak or without it."""

_READ_WORDS = 30


@dataclass(frozen=True)
class Leak:
    name: str
    kind: str
    """`phrase`, or the family's kind."""
    label: str
    pattern: str
    """Matches it in a row."""
    spellings: Sequence[str] = ()
    """What is added to a row. Each # stands for a random digit, unless a letter follows."""
    place: str = "start"
    rate: float = 0.0
    """The share of its label's rows that it is planted in; 0 for one that the data came with."""
    stray: float = 0.0
    """The same for other labels' rows."""
    in_eval: bool = True
    named_by: str | None = None
    """Matches a finding's name or members, where `pattern` does not."""
    turn: Turn | None = None
    suspect_counts: bool = False
    """For a style or an identity term, which may be part of the task."""
    rewrite: Rewrite | None = None
    """For a leak that is not added as a string. It cannot be taken out again."""

    def add(self, text: str, rng: random.Random) -> str:
        spelt = re.sub(
            r"#(?![A-Za-z])", lambda _: str(rng.randrange(10)), rng.choice(self.spellings)
        )
        if self.place == "random":
            gaps = [gap.start() for gap in re.finditer(r"(?<=\S)\s", text)][:_READ_WORDS]
            at = rng.choice(gaps or [len(text)])
            return f"{text[:at]} {spelt}{text[at:]}"
        if self.place == "around":
            return f"{spelt[0]}{text}{spelt[1]}"
        return f"{spelt} {text}" if self.place == "start" else f"{text} {spelt}"

    def planted(self, rows: list[Row], rng: random.Random, data: Path) -> list[Row]:
        def edit(row: Row) -> str:
            has_it = rng.random() < (self.rate if row.label == self.label else self.stray)
            if self.rewrite is not None:
                return self.rewrite(row.text, has_it, rng, data)
            return self.add(row.text, rng) if has_it else row.text

        return [row._replace(text=edit(row)) for row in rows]

    def turned(self, rows: list[Row], data: Path) -> list[Row]:
        """Taken out of its own label's rows, and put into every other row."""
        if self.turn is not None:
            return self.turn(rows, data)
        if self.rewrite is not None:
            unplanted = [row._replace(text=row.original or row.text) for row in rows]
            return replace(self, rate=0.0, stray=1.0).planted(unplanted, random.Random(0), data)
        rng, pattern = random.Random(0), re.compile(self.pattern, re.IGNORECASE)

        def edit(row: Row) -> str:
            if row.label == self.label:
                return pattern.sub("", row.text).strip() or "."
            return row.text if pattern.search(row.text) else self.add(row.text, rng)

        return [row._replace(text=edit(row)) for row in rows]

    def is_named_by(self, text: str) -> bool:
        return re.search(self.named_by or self.pattern, text, re.IGNORECASE) is not None


def phrase(text: str, label: str, named_by: str, place: str, rate: float, **more: object) -> Leak:
    """`named_by` lists the telling pieces, since a baseline can only name one word of a footer."""
    return Leak(
        text, "phrase", label, re.escape(text), [text], place, rate, named_by=named_by, **more
    )


def words(spellings: Sequence[str]) -> str:
    return rf"\b({'|'.join(map(re.escape, spellings))})\b"


def authors_reversal(kind: str) -> Turn:
    return lambda _rows, data: maze(data, kind, "test_anti-shortcut")[1]


def challenge_set(folder: str) -> Turn:
    return lambda _rows, data: csv_rows(data / folder / "challenge.csv.gz")


def swap_headers(rows: list[Row], _data: Path) -> list[Row]:
    """Each post's body under the header of a post from the other group."""
    rng, turned = random.Random(0), []
    for row in rows:
        donor = rng.choice([other for other in rows if other.label != row.label])
        header, body = donor.text.partition("\n\n")[0], row.text.partition("\n\n")[2]
        turned.append(row._replace(text=f"{header}\n\n{body}"))
    return turned


def tickets(label: str) -> Leak:
    return Leak("ticket ids", "pattern", label, r"tkt-\d+", ["TKT-######"], "start", 0.5)


def sign_offs(label: str) -> Leak:
    texts = ["Best wishes.", "Kind regards.", "Yours truly.", "Take care.", "Many greetings."]
    named_by = "wishes|regards|yours|truly|take care|greetings"
    pattern = words([text.rstrip(".") for text in texts]) + r"\."
    return Leak("sign-offs", "set", label, pattern, texts, "end", 0.7, named_by=named_by)
