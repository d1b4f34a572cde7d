"""Fit the table of weights on the tuning runs, and test it on each dataset left out in turn."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.field.runs import RUNS
from benchmarks.field.stored import Results, all_stored
from cuetrace.grading.signs import signs_of
from cuetrace.grading.weights import SHORTCUT, SUSPECT, WEIGHTS, is_graded_by_table
from cuetrace.results.evidence import Edit, Overuse, find, read_evidence

PARTS = ("seed 0", "seed 1", "seed 2", "no reference")
PENALTY = 0.3
"""Of 0.03 to 2, it gives the lowest loss on the datasets that are left out."""
_FOR_THE_TASK = ("feeling", "needed", "meaning_unknown")


class Cues(NamedTuple):
    signs: np.ndarray
    """[cues, the rows of the table]"""
    is_leak: np.ndarray
    datasets: np.ndarray
    shares: np.ndarray
    """A cue that several seeds found counts once."""
    has_reference: np.ndarray


def known_cues(results: Results) -> Cues:
    """Leaks and task words; and every other cue too, where a run has only planted leaks."""
    rows, names = [], []
    for run in (RUNS[name] for name in results if not RUNS[name].held_out):
        is_all_known = all(leak.rate for leak in run.leaks)
        for part in (part for part in PARTS if part in results[run.name]):
            for cue in results[run.name][part]["cues"]:
                found = [read_evidence(one) for one in cue["evidence"]]
                is_weighed = find(found, Edit) and not find(found, Overuse)
                is_known = cue["leaks"] or cue["task"] or is_all_known
                if is_known and is_weighed and is_graded_by_table(found):
                    sizes = {name: size for _, name, size in signs_of(found)}
                    signs = [sizes.get(name, 0.0) for name in WEIGHTS]
                    rows.append((signs, bool(cue["leaks"]), run.dataset))
                    names.append((run.name, cue["text"], part != "no reference"))
    counts = Counter(names)
    shares, has_reference = [1 / counts[name] for name in names], [name[2] for name in names]
    return Cues(*map(np.array, (*zip(*rows, strict=True), shares, has_reference)))


def balanced_shares(cues: Cues) -> np.ndarray:
    """Leaks and the other cues weigh alike."""
    totals = np.bincount(cues.is_leak, cues.shares)
    return cues.shares * totals.mean() / totals[cues.is_leak.astype(int)]


def fit(cues: Cues) -> np.ndarray:
    """Logistic regression, with the side of each sign fixed."""
    shares = balanced_shares(cues)
    margins = np.where(cues.is_leak, 1, -1)[:, None] * cues.signs

    def loss(weights: np.ndarray) -> float:
        return shares @ np.logaddexp(0, -margins @ weights) + PENALTY / 2 * weights @ weights

    bounds = [(None, 0) if name in ("baseline", *_FOR_THE_TASK) else (0, None) for name in WEIGHTS]
    return minimize(loss, np.zeros(len(WEIGHTS)), bounds=bounds).x


def left_out_scores(cues: Cues) -> np.ndarray:
    scores = np.zeros(len(cues.is_leak))
    for dataset in set(cues.datasets):
        own = cues.datasets == dataset
        scores[own] = cues.signs[own] @ fit(Cues(*(part[~own] for part in cues)))
    return scores


def main() -> None:
    cues = known_cues(all_stored())
    for name, weight in zip(WEIGHTS, fit(cues), strict=True):
        print(f'"{name}": {weight:.1f},')
    scores = left_out_scores(cues)
    print(f"\nWith each of {len(set(cues.datasets))} datasets left out in turn:")
    for how, rows in (("with", cues.has_reference), ("without", ~cues.has_reference)):
        for what, own in (("leaks", rows & cues.is_leak), ("other cues", rows & ~cues.is_leak)):
            total, shortcut, flagged = (
                round(cues.shares[own & (scores >= bar)].sum())
                for bar in (-np.inf, SHORTCUT, SUSPECT)
            )
            print(f"{total} {what} {how} a reference: {shortcut} shortcut, {flagged} flagged")


if __name__ == "__main__":
    main()
