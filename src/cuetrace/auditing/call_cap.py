"""Refuse a cap on calls that could give no verdict, before any call is paid for."""

import math
from collections import Counter

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.settings import DEFAULT_CAP, AuditSettings
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.grading.collecting import tally
from cuetrace.models.preparing import Preparer
from cuetrace.models.target import AuditTarget
from cuetrace.search.candidates import nominees
from cuetrace.search.screening import CALLS_A_CANDIDATE, LEAST_SCREENED
from cuetrace.tasks.multi_label import LEAST_LABEL_ROWS
from cuetrace.tasks.task import Loaded

SHARE_FOR_SCORES = 0.25
SHARE_FOR_ERRORS = 0.2
"""Of the rest, where there is a challenge set."""
CALLS_A_LABEL = 300

_LEAST_OTHER_ROWS = 30
_LEAK_SHARE = 0.4
_LEAK_LIFT = 20


def refuse_small_cap(loaded: Loaded, settings: AuditSettings) -> None:
    """A small cap can still confirm a cue that is named, or a leak that is plain in the data."""
    if settings.max_calls is None or "cues" not in settings.only or settings.names_cues:
        return
    if len(set(loaded[EVAL].examples.labels)) == 1 and not settings.unlabelled:
        return  # complaints ask for their causes, and could never pass
    examples = loaded.get(TRAIN, loaded[EVAL]).examples
    rows = Labelled(examples.inputs, np.unique(examples.labels, return_inverse=True)[1])
    search = SearchData(examples.fields, rows, None, Preparer().make_room, seeks_sides=False)
    candidates = [one.cue for one in nominees(search) if one.cue.intervention]
    needed = len(candidates) * CALLS_A_CANDIDATE / (1 - SHARE_FOR_SCORES)
    if loaded.keys() - {EVAL, TRAIN}:
        needed /= 1 - SHARE_FOR_ERRORS
    if settings.max_calls >= LEAST_SCREENED * needed:
        return
    plain = [cue for cue in candidates if cue.form or not cue.is_family]  # the task has sets too
    for inside, of_label, outside, others in (tally(cue, search.mined) for cue in plain):
        if inside / of_label >= max(_LEAK_SHARE, _LEAK_LIFT * outside / others):
            return
    raise InputError(
        f"{_named(settings.max_calls)} is too low for a verdict: {examples.origin} has "
        f"{len(candidates)} candidate cues, and to try them all takes about "
        f"{100 * math.ceil(needed / 100):,} calls. Raise it, or name the cues to test with "
        "--cue or --forbid. No call was made."
    )


def refuse_few_rows(loaded: Loaded, target: AuditTarget) -> None:
    """A cue is tested on rows of other labels, and a cap scores few of a rare one."""
    examples, options = loaded[EVAL].examples, target.options
    others = len(examples) - max(Counter(examples.labels).values())
    if options.unlabelled or not others:
        return
    wanted = math.ceil(min(others, _LEAST_OTHER_ROWS) * len(examples) / others)
    checkpoints = len(target.run.checkpoints)
    if scored_rows(options, checkpoints, loaded) < min(wanted, options.eval_rows):
        needed = wanted * checkpoints * len(loaded.keys() - {TRAIN}) / SHARE_FOR_SCORES
        raise InputError(
            f"{_named(options.max_calls)} is too low for a verdict: it would score under "
            f"{_LEAST_OTHER_ROWS} rows of {examples.origin} outside the commonest label. Raise it "
            f"to {needed:,.0f}, or pass eval rows with a more even mix of labels. No call was made."
        )


def refuse_many_labels(loaded: Loaded, cap: int) -> None:
    """Each label of a multi-label head is searched on its own."""
    sets = loaded[EVAL].examples.label_sets or []
    scored = min(len(sets), SHARE_FOR_SCORES * cap)
    sizes = Counter(label for labels in sets for label in labels).values()
    labels = sum(size * scored / len(sets) >= LEAST_LABEL_ROWS for size in sizes)
    if 1 < labels > (cap - scored) / CALLS_A_LABEL:
        needed = min(
            labels * CALLS_A_LABEL + len(sets), labels * CALLS_A_LABEL / (1 - SHARE_FOR_SCORES)
        )
        raise InputError(
            f"{_named(cap)} is too low for {labels} labels, which take at least {needed:,.0f} "
            "calls. Raise it. No call was made."
        )


def scored_rows(settings: AuditSettings, checkpoints: int, loaded: Loaded) -> int:
    """Of each dataset. Under a cap there are fewer, so that most calls are kept for edits."""
    if (cap := settings.max_calls) is None:
        return settings.eval_rows
    passes = checkpoints * len(loaded.keys() - {TRAIN})
    return min(settings.eval_rows, max(int(SHARE_FOR_SCORES * cap / passes), 2))


def planned_calls(loaded: Loaded, target: AuditTarget) -> str:
    options, checkpoints = target.options, len(target.run.checkpoints)
    most = scored_rows(options, checkpoints, loaded)
    rows = sum(min(len(one.examples), most) for name, one in loaded.items() if name != TRAIN)
    return (
        f"calls: up to {options.max_calls:,} texts will be sent to the server, "
        f"{options.concurrency} requests at a time: {checkpoints * rows:,} rows to score, and then "
        "edited rows as needed. --max-calls sets that cap."
    )


def _named(cap: int | None) -> str:
    return f"--max-calls {cap}{', the default for a URL,' if cap == DEFAULT_CAP else ''}"
