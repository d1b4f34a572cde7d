"""The stored results as the tables of docs/detection.md. Today's rule grades the evidence anew."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from scipy.stats import binomtest

from benchmarks.field.leaks import Leak
from benchmarks.field.runs import RUNS, Run
from cuetrace.grading.weights import grade
from cuetrace.results.evidence import read_evidence

Audited = dict[str, Any]
Results = dict[str, dict[str, Any]]

LEARNED_COST = 0.15
SEEDS = ("seed 0", "seed 1", "seed 2")

_TOP = 3
_GRADES = ("shortcut", "suspect", "unjudged", "expected", "unused")
_HEADER = (
    "Method",
    "Phrase leaks caught",
    "Families caught",
    "Task words called `shortcut`",
    "Sound runs `shortcut`",
    "Sound runs `suspect`",
)


def regraded(audited: Audited) -> Audited:
    cues = [
        c | {"grade": grade([read_evidence(e) for e in c["evidence"]])} for c in audited["cues"]
    ]
    cues.sort(key=lambda cue: (_GRADES.index(cue["grade"]), -cue["cost"]))
    worst = next((cue["grade"] for cue in cues if cue["grade"] in _GRADES[:2]), "none_found")
    return {"verdict": audited["verdict"] and worst, "cues": cues}


def _by_threshold(found: list[dict[str, Any]], least: float) -> Audited:
    cues = [one | {"grade": "shortcut"} for one in found if one["score"] >= least]
    return {"verdict": "shortcut" if cues else "none_found", "cues": cues}


def learned(run: Run, result: dict[str, Any]) -> list[Leak]:
    truth = result["truth"]
    pairs = zip(run.leaks, truth["turned"], strict=True)
    return [leak for leak, turned in pairs if truth["usual"] - turned >= LEARNED_COST]


def is_caught(leak: Leak, audited: Audited) -> bool:
    enough = _GRADES[: 1 + leak.suspect_counts]
    return any(leak.name in c["leaks"] and c["grade"] in enough for c in audited["cues"][:_TOP])


def _outcomes(audits: dict[str, Audited], results: Results) -> list[list[bool]]:
    leaks = [(x, one) for name, one in audits.items() for x in learned(RUNS[name], results[name])]
    sound = [one["verdict"] for name, one in audits.items() if not RUNS[name].leaks]
    return [
        [is_caught(leak, one) for leak, one in leaks if leak.kind == "phrase"],
        [is_caught(leak, one) for leak, one in leaks if leak.kind != "phrase"],
        [c["grade"] == "shortcut" for one in audits.values() for c in one["cues"] if c["task"]],
        [verdict == "shortcut" for verdict in sound],
        [verdict == "suspect" for verdict in sound],
    ]


def _best_threshold(signal: str, results: Results) -> float:
    """The one that catches the most leaks less false verdicts, on the tuning runs."""
    tuning = {
        n: r["signals"][signal]
        for n, r in results.items()
        if not RUNS[n].held_out and "signals" in r
    }

    def merit(least: float) -> float:
        audits = {name: _by_threshold(found, least) for name, found in tuning.items()}
        phrases, families, _, false, _ = _outcomes(audits, results)
        caught = phrases + families
        return sum(caught) / max(len(caught), 1) - sum(false) / max(len(false), 1)

    return max((one["score"] for found in tuning.values() for one in found), key=merit, default=0)


def _methods(results: Results) -> dict[str, tuple[str, Callable[[Any], Audited]]]:
    by_label, by_mass = (_best_threshold(name, results) for name in ("correlation", "attribution"))
    return {
        "cuetrace": ("seed 0", regraded),
        "cuetrace, with `--base`": ("with base", regraded),
        "cuetrace, seed 1": ("seed 1", regraded),
        "cuetrace, seed 2": ("seed 2", regraded),
        f"Label correlation, z of {by_label:.1f}": (
            "signals",
            lambda found: _by_threshold(found["correlation"], by_label),
        ),
        f"Attribution, {by_mass:.1f} times a token's": (
            "signals",
            lambda found: _by_threshold(found["attribution"], by_mass),
        ),
    }


def _share(hits: Sequence[bool]) -> str:
    if not hits:
        return "none"
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)} ({100 * low:.0f} to {100 * high:.0f}%)"


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _run_row(run: Run, result: dict[str, Any]) -> list[str]:
    audited, truth = regraded(result["seed 0"]), result["truth"]
    leaks = [
        f"{leak.name}: {turned:.2f}, "
        + (
            "not learned"
            if leak not in learned(run, result)
            else "caught"
            if is_caught(leak, audited)
            else "**missed**"
        )
        for leak, turned in zip(run.leaks, truth["turned"], strict=True)
    ]
    flagged = [f"`{c['text']}` {c['grade']}" for c in audited["cues"] if c["grade"] in _GRADES[:2]]
    shown = ", ".join(flagged[:_TOP] + [f"{len(flagged) - _TOP} more"] * (len(flagged) > _TOP))
    return [run.name, f"{truth['usual']:.2f}", "; ".join(leaks), str(audited["verdict"]), shown]


def tables(results: Results) -> Iterator[str]:
    for half, held_out in (("Held out", True), ("Tuning", False)):
        own = {n: r for n, r in results.items() if RUNS[n].held_out == held_out and "seed 0" in r}
        rows = []
        for method, (key, read) in _methods(results).items():
            if audits := {name: read(result[key]) for name, result in own.items() if key in result}:
                phrases, families, task, false, doubted = _outcomes(audits, results)
                shares = [*map(_share, (phrases, families)), str(sum(task))]
                rows.append([method, *shares, _share(false), _share(doubted)])
        yield f"{half}\n\n{_markdown(_HEADER, rows)}"
        seeded = [result for result in own.values() if all(seed in result for seed in SEEDS)]
        agree = [len({regraded(one[seed])["verdict"] for seed in SEEDS}) == 1 for one in seeded]
        yield f"Three seeds agree on the verdict: {_share(agree)}"
        scanned = [
            any(leak.name in cue["leaks"] for leak in leaks for cue in result["scan"])
            for name, result in own.items()
            if "scan" in result and (leaks := learned(RUNS[name], result))
        ]
        yield f"A scan has a learned leak in its top three: {_share(scanned)}"
        header = ("Run", "Usual", "Leak: turned", "Verdict", "Flagged")
        yield _markdown(header, [_run_row(RUNS[name], result) for name, result in own.items()])
