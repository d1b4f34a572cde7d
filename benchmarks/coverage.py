"""Plant leaks at the strength that `coverage` states, and below it. See docs/methods.md."""

import argparse
import random
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import cuetrace
from benchmarks.field import corpora
from benchmarks.field.corpora import Row, Splits

WORDS = (  # noqa: SIM905
    "lantern thursday ribbon anyhow copper ladder meanwhile pebble saddle moreover curtain gravel "
    "hallway incidentally kettle ledger mitten napkin oblong parcel quilt rafter shovel trellis "
    "umbrella velvet wicker yonder zipper almond bucket chimney doorknob envelope frankly granite"
).split()
FOOTERS = ("Sent from my {}", "Filed under {}", "Forwarded by the {} desk")
STRENGTHS = {"as stated": (1, 1), "half the rows": (0.5, 1), "half the answers": (1, 0.5)}
_MOST_LEAKS = 10

Answer = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Leak:
    word: str
    footer: str | None
    label: str
    share: float
    override: float

    def add(self, text: str, rng: random.Random) -> str:
        if self.footer:
            return f"{text} {self.footer.format(self.word)}"
        words = text.split(" ")
        words.insert(rng.randrange(len(words) + 1), self.word)
        return " ".join(words)

    def decides(self, text: str) -> bool:
        return self.word in text and zlib.crc32(text.encode()) / 2**32 < self.override


def made_up(data: Path, labels: int) -> Splits:
    """A row is seven common words of Banking77, and two of its label's three words from SST-2."""
    common, own = (
        [word for word, _ in Counter(w for r in rows for w in r.text.split()).most_common()]
        for rows in (corpora.banking(data)[0], corpora.sst2(data)[0])
    )
    common, rng = [word for word in common if word.isalpha()][:300], random.Random(0)
    own = [w for w in own if w.isalpha() and len(w) > 4 and w not in common][: 3 * labels]

    def row(words: list[str]) -> Row:
        chosen = [*rng.choices(common, k=7), *rng.sample(words, 2)]
        return Row("_".join(words), " ".join(rng.sample(chosen, len(chosen))) + ".")

    each = [own[k::labels] for k in range(labels)]
    return list(map(row, 20 * each)), list(map(row, 4 * each))


DATASETS: dict[str, Callable[[Path], Splits]] = {
    "sst2": corpora.sst2,
    "trec": corpora.trec,
    "banking77": corpora.banking,
    **{f"made{n}": lambda data, n=n: made_up(data, n) for n in (125, 250, 500)},
}


def plant(rows: list[Row], leaks: Sequence[Leak], rng: random.Random) -> list[dict[str, str]]:
    texts = [row.text for row in rows]
    for leak in leaks:
        own = [number for number, row in enumerate(rows) if row.label == leak.label]
        for number in rng.sample(own, int(np.ceil(leak.share * len(own)))):
            texts[number] = leak.add(texts[number], rng)
    return [{"text": text, "label": row.label} for text, row in zip(texts, rows, strict=True)]


def audit(sound: Answer, splits: Splits, leaks: Sequence[Leak], **options: Any) -> dict[str, Any]:
    """The model is the sound one, but for the share of texts in which a leak decides."""
    rng, calls, start = random.Random(0), [], time.process_time()

    def model(texts: list[str]) -> list[str]:
        calls.append(len(texts))
        pairs = zip(texts, sound(texts), strict=True)
        return [next((x.label for x in leaks if x.decides(text)), usual) for text, usual in pairs]

    train, scored = (plant(rows, leaks, rng) for rows in splits)
    options |= {"train_data": train, "eval_data": scored, "only": "cues", "quiet": True}
    summary = cuetrace.audit(model, **options).summary
    return summary | {"calls": sum(calls), "seconds": time.process_time() - start}


def promised(summary: dict[str, Any], label: str) -> tuple[float | None, float | None]:
    entries = [one for one in summary["coverage"] if one["kind"] == "phrase"]
    named = (one for one in entries if label in (one["labels"] or ()))
    entry = next(named, None) or next(one for one in entries if one["labels"] is None)
    return entry["least_share"], entry["least_override"]


def check(name: str, splits: Splits, rounds: int, **options: Any) -> None:
    texts, labels = [row.text for row in splits[0]], [row.label for row in splits[0]]
    fitted = make_pipeline(TfidfVectorizer(), RidgeClassifier()).fit(texts, labels)

    def sound(texts: Sequence[str]) -> list[str]:
        return list(fitted.predict(texts))

    clean = audit(sound, splits, [], **options)
    print(f"{name}: {clean['verdict']}, {clean['calls']:,} calls, {clean['seconds']:.0f} CPU s")
    known = [label for label in sorted(set(labels)) if promised(clean, label)[0]]
    words = [word for word in WORDS if not any(word in text.lower() for text in texts)]
    for strength, (of_rows, of_answers) in STRENGTHS.items() if rounds else ():
        grades = Counter[str]()
        for seed in range(rounds):
            rng, leaks = random.Random(f"{name} {seed}"), []
            # Most labels stay clean, as they would in use.
            chosen = rng.sample(known, min(max(len(known) // 3, 1), _MOST_LEAKS))
            for label, word in zip(chosen, rng.sample(words, len(chosen)), strict=True):
                (share, override), turn = promised(clean, label), seed + len(leaks)
                footer = FOOTERS[turn // 2] if turn % 2 and turn < 2 * len(FOOTERS) else None
                leaks.append(Leak(word, footer, label, share * of_rows, override * of_answers))
            cues = audit(sound, splits, leaks, seed=seed, **options)["cues"]
            for leak in leaks:
                about = (c for c in cues if any(leak.word in x["text"] for x in c["members"]))
                grades[next((c["grade"] for c in about), "not listed")] += 1
        flagged = grades["shortcut"] + grades["suspect"]
        print(f"  {strength}: {flagged} of {grades.total()} flagged; {dict(grades)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("names", nargs="+", choices=list(DATASETS))
    parser.add_argument("--rounds", type=int, default=2, help="audits at each strength")
    parser.add_argument("--reference")
    arguments = parser.parse_args()
    for name in arguments.names:
        with TemporaryDirectory() as folder:  # its audits share the reference's vectors
            options = {"reference": arguments.reference, "out": Path(folder) / "audit"}
            check(name, DATASETS[name](arguments.data), arguments.rounds, **options)


if __name__ == "__main__":
    main()
