"""Try the ways to a new model, cheapest first, and keep the best."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from cuetrace.api.repair import (
    training_source,
)
from cuetrace.api.repaired import RepairedRows
from cuetrace.api.result import Audit
from cuetrace.data.source import Data
from cuetrace.fixing.as_audited import as_repaired, write_repaired
from cuetrace.fixing.job import Candidate, Job, NoReadoutError
from cuetrace.fixing.proving import prove
from cuetrace.results.fix import Attempt, FixSummary

Maker = Callable[[], Candidate]

_RANKS = ("fixed", "unchecked", "too_costly", "failed")


def with_repair(job: Job, summary: FixSummary, repair: RepairedRows) -> FixSummary:
    preview = repair.preview()
    lines = [*preview.lines, *write_repaired(repair, job.out)]
    for line in lines:
        job.reporter.say(line)
    return summary.model_copy(update={"repair": lines, "examples": preview.examples})


def best_of(
    job: Job,
    summary: FixSummary,
    makers: Sequence[Maker],
    source: Data | None,
    *,
    quiet: bool,
) -> tuple[FixSummary, Candidate, Audit]:
    """The first that passes every check, or else the one that came nearest."""
    tried, seconds, proofs = list[Candidate](), list[float](), dict[int, tuple[FixSummary, Audit]]()

    def proof(number: int) -> FixSummary:
        one, found, data = tried[number], summary, training_source(job.audit, source)
        if one.repair is not None:
            found = summary if one.repair.path else with_repair(job, summary, one.repair)
            data = as_repaired(one.repair)
        proofs[number] = prove(job, found, one, data, quiet=quiet)
        return proofs[number][0]

    for make in makers:
        start, is_last = time.monotonic(), make is makers[-1]
        try:
            one = make()
        except NoReadoutError:
            if is_last:
                raise
            continue
        tried.append(replace(one, was_chosen=one.was_chosen or bool(tried)))
        seconds.append(time.monotonic() - start)
        if (one.is_promising or is_last) and proof(len(tried) - 1).outcome == "fixed":
            break
        if not is_last:
            job.reporter.say("A new head is not enough, so the model is trained again.")

    def standing(number: int) -> tuple[int, float]:
        outcome = proofs[number][0].outcome if number in proofs else "failed"
        return -_RANKS.index(outcome), job.merit(tried[number].accuracies, None)

    best = max(range(len(tried)), key=standing)
    if best != len(tried) - 1:  # the audit in the folder must be of the model that is kept
        proof(best)
    attempts = [
        Attempt(
            method=one.method,
            how=how,
            seconds=round(seconds[number], 1),
            without_cues=accuracies[0],
            turned=accuracies[1],
            kept=(number, how) == (best, one.how),
        )
        for number, one in enumerate(tried)
        for how, accuracies in ((one.how, one.accuracies), *one.beaten)
    ]
    summary, after = proofs[best]
    return summary.model_copy(update={"attempts": attempts}), tried[best], after
