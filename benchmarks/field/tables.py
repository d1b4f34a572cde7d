"""The stored results as the tables of docs/detection.md. Today's rule grades the evidence anew."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from scipy.stats import binomtest

from benchmarks.field.leaks import Leak
from benchmarks.field.runs import RUNS, Run
from benchmarks.field.stored import Results
from cuetrace.grading.weights import grade
from cuetrace.results.evidence import read_evidence

Audited = dict[str, Any]

LEARNED_COST = 0.15
SEEDS = ("seed 0", "seed 1", "seed 2")

_TOP = 3
_GRADES = ("shortcut", "suspect", "overused", "unjudged", "expected", "unused")
_FLAGGED = _GRADES[:3]
_HABITS = ("style", "topic")
_PEERS = ("giskard", "cleanlab", "deepchecks")
_HEADER = (
    "Method",
    "Phrase leaks caught",
    "Families caught",
    "Styles and topics caught",
    "Task words called `shortcut`",
    "Sound runs `shortcut`",
    "Sound runs `suspect`",
)


def regraded(audited: Audited) -> Audited:
    cues = [
        c | {"grade": grade([read_evidence(e) for e in c["evidence"]])} for c in audited["cues"]
    ]
    cues.sort(key=lambda cue: (_GRADES.index(cue["grade"]), -cue["cost"]))
    flagged = [cue["grade"] for cue in cues if cue["grade"] in _FLAGGED]
    worst = "shortcut" if "shortcut" in flagged else "suspect" if flagged else "none_found"
    return {"verdict": audited["verdict"] and worst, "cues": cues}


def _by_threshold(found: list[dict[str, Any]], least: float) -> Audited:
    cues = [one | {"grade": "shortcut"} for one in found if one["z"] >= least]
    return {"verdict": "shortcut" if cues else "none_found", "cues": cues}


def learned(run: Run, result: dict[str, Any]) -> list[Leak]:
    truth = result["truth"]
    pairs = zip(run.leaks, truth["turned"], strict=True)
    return [leak for leak, turned in pairs if truth["usual"] - turned >= LEARNED_COST]


def is_caught(leak: Leak, audited: Audited) -> bool:
    enough = _FLAGGED if leak.suspect_counts else ("shortcut",)
    return any(leak.name in c["leaks"] and c["grade"] in enough for c in audited["cues"][:_TOP])


def _outcomes(audits: dict[str, Audited], results: Results) -> list[list[bool]]:
    leaks = [(x, one) for name, one in audits.items() for x in learned(RUNS[name], results[name])]
    sound = [one["verdict"] for name, one in audits.items() if not RUNS[name].leaks]
    return [
        [is_caught(leak, one) for leak, one in leaks if leak.kind == "phrase"],
        [is_caught(leak, one) for leak, one in leaks if leak.kind not in ("phrase", *_HABITS)],
        [is_caught(leak, one) for leak, one in leaks if leak.kind in _HABITS],
        [c["grade"] == "shortcut" for one in audits.values() for c in one["cues"] if c["task"]],
        [verdict == "shortcut" for verdict in sound],
        [verdict == "suspect" for verdict in sound],
    ]


def _best_threshold(results: Results) -> float:
    """The z-score that catches the most leaks less false verdicts, on the tuning runs."""
    tuning = {n: r.get("correlation") for n, r in results.items() if not RUNS[n].held_out}
    tuning = {name: found for name, found in tuning.items() if found}

    def merit(least: float) -> float:
        audits = {name: _by_threshold(found, least) for name, found in tuning.items()}
        phrases, families, habits, _, false, _ = _outcomes(audits, results)
        caught = phrases + families + habits
        return sum(caught) / max(len(caught), 1) - sum(false) / max(len(false), 1)

    return max((one["z"] for found in tuning.values() for one in found), key=merit, default=0)


def _methods(results: Results) -> dict[str, tuple[str, Callable[[Any], Audited]]]:
    z = _best_threshold(results)
    return {
        "cuetrace": ("seed 0", regraded),
        "cuetrace, seed 1": ("seed 1", regraded),
        "cuetrace, seed 2": ("seed 2", regraded),
        "cuetrace, with `--reference none`": ("no reference", regraded),
        f"Label correlation, z of {z:.1f}": ("correlation", partial(_by_threshold, least=z)),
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
    flagged = [f"`{c['text']}` {c['grade']}" for c in audited["cues"] if c["grade"] in _FLAGGED]
    shown = ", ".join(flagged[:_TOP] + [f"{len(flagged) - _TOP} more"] * (len(flagged) > _TOP))
    return [run.name, f"{truth['usual']:.2f}", "; ".join(leaks), str(audited["verdict"]), shown]


def _peer_rows(results: Results) -> Iterator[list[str]]:
    """On the runs that every tool was given, and with a leak named anywhere in its report."""
    shared = {name: one for name, one in results.items() if all(tool in one for tool in _PEERS)}
    leaks = [(name, leak) for name, one in shared.items() for leak in learned(RUNS[name], one)]
    for tool in ("cuetrace", *_PEERS):
        reports = {
            name: _as_a_peer(one["seed 0"]) if tool == "cuetrace" else one[tool]
            for name, one in shared.items()
        }
        hits = (
            [reports[name]["alarm"] for name, _ in leaks],
            [leak.name in reports[name]["leaks"] for name, leak in leaks],
            [report["alarm"] for name, report in reports.items() if not RUNS[name].leaks],
        )
        yield [tool, *(f"{sum(one)} of {len(one)}" for one in hits)]


def _as_a_peer(audited: Audited) -> dict[str, Any]:
    flagged = [cue for cue in regraded(audited)["cues"] if cue["grade"] in _FLAGGED]
    return {"alarm": bool(flagged), "leaks": [leak for cue in flagged for leak in cue["leaks"]]}


def tables(results: Results) -> Iterator[str]:
    for half, held_out in (("Held out", True), ("Tuning", False)):
        own = {n: r for n, r in results.items() if RUNS[n].held_out == held_out and "seed 0" in r}
        rows = []
        for method, (key, read) in _methods(results).items():
            if audits := {name: read(result[key]) for name, result in own.items() if key in result}:
                *caught, task, false, doubted = _outcomes(audits, results)
                shares = [*map(_share, caught), str(sum(task))]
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
    header = ("Tool", "Alarm on a learned leak", "Leak named", "Alarm on a sound run")
    yield _markdown(header, [*_peer_rows(results)])
