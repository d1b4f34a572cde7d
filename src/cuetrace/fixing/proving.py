"""Audit a new model, and hold it against the first one."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from cuetrace.api.audit import audit
from cuetrace.api.compare import with_model
from cuetrace.api.result import Audit
from cuetrace.comparing.before_after import before_and_after
from cuetrace.comparing.findings import Side
from cuetrace.comparing.reopening import loading_options, reopened
from cuetrace.core.errors import InputError
from cuetrace.core.urls import has_url
from cuetrace.data.source import Data
from cuetrace.fixing.as_audited import audit_arguments
from cuetrace.fixing.job import Candidate, Job
from cuetrace.results.fix import FixSummary

_FOR_SERVERS = ("api", "served_model", "prompt")


def prove(
    job: Job, summary: FixSummary, candidate: Candidate, training: Data | None, *, quiet: bool
) -> tuple[FixSummary, Audit]:
    arguments = audit_arguments(job.old, training, job.out, relabel=candidate.has_new_labels)
    if not candidate.has_new_labels:
        arguments |= _as_first(job, candidate)
        if "cues" in arguments["only"]:  # drift and layers bear on no check
            arguments["only"] = "cues"
    arguments |= candidate.audit_options | job.shared
    after = audit(candidate.model, out=job.out / "audit", quiet=quiet, **arguments)
    new = replace(with_model(after), given=candidate.model, is_fresh=True)
    with ExitStack() as stack, job.reporter.bar("Setting before beside after", None):
        first, second = None, stack.enter_context(reopened(new, **job.shared))
        with suppress(InputError):
            first = stack.enter_context(job.first_model())
        _, judging, every = job.versions(second.encoder.make_room)
        sides = Side.of(job.old, first, job.old), Side.of(new, second, job.old)
        judged = judging if candidate.was_chosen else every
        summary = before_and_after(summary, *sides, judged, every, job.margins)
    update = {
        "outcome": summary.judge(),
        "method": candidate.method,
        "training": candidate.training,
        "guessed": candidate.guessed,
    }
    return summary.model_copy(update=update), after


def _as_first(job: Job, candidate: Candidate) -> dict[str, Any]:
    """It is asked as the first model was, as far as that suits its kind."""
    unsuited = ["base", *(() if has_url(candidate.model) else _FOR_SERVERS)]
    if not hasattr(candidate.model, "state_dict"):
        unsuited.append("tokenizer")
    return {k: x for k, x in loading_options(job.old).items() if k not in unsuited}
