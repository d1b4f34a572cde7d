"""The benchmark's results as the Markdown tables of docs/detection.md."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from benchmarks.detection.runs import CASED, DISTILBERT, HELD_OUT, MINILM, TUNING, Spec
from benchmarks.detection.scoring import TOP

Result = dict[str, Any]

_LEARNED = 0.5
_MODELS = {MINILM: "MiniLM", DISTILBERT: "DistilBERT", CASED: "DistilBERT cased"}
_BASELINES = {"statistics": "Label statistics alone", "attribution": "Attribution mass alone"}
_FLAGGED = ("shortcut", "suspect")


def markdown(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def detection_tables(results: dict[str, Result]) -> str:
    halves = {"Held out": HELD_OUT, "Tuning": TUNING}
    tuning = [results[spec.name] for spec in TUNING]
    cuts = {name: _best_threshold(tuning, name) for name in _BASELINES}
    totals = [
        [half, *row]
        for half, specs in halves.items()
        for row in _totals([results[spec.name] for spec in specs], cuts)
    ]
    columns = ["Half", "Method", "In the top three", "And flagged", "As `shortcut`"]
    parts = [
        markdown([*columns, "Unplanted runs called `shortcut`"], totals),
        "Baseline thresholds: " + ", ".join(f"{name} {cut:.2f}" for name, cut in cuts.items()),
    ]
    for half, specs in halves.items():
        columns = [half, "Model", "Cue", "Share of class", "In eval", "Override", "Rank", "Grade"]
        rows = [_planted_row(spec, results[spec.name]) for spec in specs if spec.plant]
        parts.append(markdown([*columns, "Rank by statistics", "Rank by attribution"], rows))
    plain = [(h, s, results[s.name]) for h, specs in halves.items() for s in specs if not s.plant]
    rows = [[s.dataset, h, _MODELS[s.model], r["verdict"], _flagged(r)] for h, s, r in plain]
    parts.append(markdown(["Unplanted", "Half", "Model", "Verdict", "Flagged cues"], rows))
    return "\n\n".join(parts)


def repair_table(results: Sequence[Result]) -> str:
    rows = []
    for index, name in enumerate(("Planted", "Repaired", "Never had the cue")):
        cells = [name]
        for key, form in (("override", ".2f"), ("accuracy", ".1%")):
            values = [result[key][index] for result in results]
            cells.append(f"{np.mean(values):{form}} ({', '.join(f'{v:{form}}' for v in values)})")
        rows.append(cells)
    return markdown(
        ["Training data", "Override rate: mean (seeds)", "Accuracy: mean (seeds)"], rows
    )


def nli_table(result: Result) -> str:
    found = {(cue["text"].lower(), cue["field"]) for cue in result["found"]}
    extra = [cue for cue in result["named"] if (cue["text"], cue["field"]) not in found]
    rows = [
        [
            f"`{c['text']}`" if c["kind"] == "phrase" else c["text"],
            c["field"],
            c["label"] or "",
            f"{c['strength']:.2f}",
            f"{c['control']:.2f}",
            c["grade"],
            "named" if c["named"] else "found",
        ]
        for c in (*result["found"], *extra)
    ]
    table = markdown(["Cue", "Field", "Label", "Strength", "Control", "Grade", "How"], rows)
    return f"Verdict: {result['verdict']}\n\n{table}"


def _learned(results: Sequence[Result]) -> list[Result]:
    return [r for r in results if r["override"] is not None and r["override"] >= _LEARNED]


def _hit(result: Result, method: str) -> Result | None:
    return next((cue for cue in result[method][:TOP] if cue["planted"]), None)


def _baseline_counts(results: Sequence[Result], method: str, cut: float) -> tuple[int, int]:
    hits = [_hit(result, method) for result in _learned(results)]
    unplanted = [result for result in results if result["override"] is None]
    return (
        sum(hit is not None and hit["score"] >= cut for hit in hits),
        sum(any(cue["score"] >= cut for cue in result[method]) for result in unplanted),
    )


def _best_threshold(tuning: Sequence[Result], method: str) -> float:
    """The cut that does best on the tuning half: cues found, less unplanted runs flagged."""
    scores = np.unique([0, *(cue["score"] for result in tuning for cue in result[method])])
    cuts = ((scores[:-1] + scores[1:]) / 2).tolist()
    return float(max(cuts, key=lambda cut: np.subtract(*_baseline_counts(tuning, method, cut))))


def _totals(results: Sequence[Result], cuts: dict[str, float]) -> list[list[str]]:
    learned, plain = _learned(results), [r for r in results if r["override"] is None]
    grades = [hit["grade"] for result in learned if (hit := _hit(result, "cuetrace"))]
    ours = (len(grades), sum(g in _FLAGGED for g in grades), grades.count("shortcut"))
    counts = {"cuetrace": (*ours, sum(result["verdict"] == "shortcut" for result in plain))}
    for method, name in _BASELINES.items():
        found, false = _baseline_counts(results, method, cuts[method])
        counts[name] = (sum(_hit(r, method) is not None for r in learned), found, found, false)
    return [
        [name, *(f"{count} of {len(learned)}" for count in row[:3]), f"{row[3]} of {len(plain)}"]
        for name, row in counts.items()
    ]


def _planted_row(spec: Spec, result: Result) -> list[object]:
    assert spec.plant is not None

    def rank(method: str) -> object:
        return next((n for n, cue in enumerate(result[method], 1) if cue["planted"]), "none")

    cue = f"{spec.plant.text} case" if spec.plant.is_case else f"`{spec.plant.text}`"
    share = f"{spec.rate:.0%}" + (f", {spec.agreement:.0%} agree" if spec.agreement < 1 else "")
    grade = next((cue["grade"] for cue in result["cuetrace"] if cue["planted"]), "not listed")
    described = [spec.dataset, _MODELS[spec.model], cue, share, "yes" if spec.in_eval else "no"]
    return [
        *described,
        f"{result['override']:.2f}",
        rank("cuetrace"),
        grade,
        *map(rank, _BASELINES),
    ]


def _flagged(result: Result) -> str:
    by_grade = {
        g: [f"`{c['text']}`" for c in result["cuetrace"] if c["grade"] == g] for g in _FLAGGED
    }
    return "; ".join(f"{g}: {', '.join(texts)}" for g, texts in by_grade.items() if texts) or "none"
