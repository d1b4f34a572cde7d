"""Probes' predictions to scores, with the gap between eval and challenge data."""

from collections.abc import Sequence

import numpy as np

from cuetrace.explain.layers.fitting import Fitted
from cuetrace.explain.layers.probe_tasks import ProbeTask
from cuetrace.measures.intervals import difference, estimate_of, stated
from cuetrace.measures.splits import score_predictions
from cuetrace.results.summary import LayerSummary


def score(task: ProbeTask, fitted: Fitted, step: int | None) -> LayerSummary:
    held_out = fitted["control"] in ("held_out_groups", "bag_of_words_held_out")
    found = None
    if fitted["predicted"]:
        groups = task.groups if held_out else None
        found = score_predictions(np.array(fitted["predicted"]), task.labels, groups)
    return LayerSummary(
        step=step,
        dataset=task.dataset,
        layer=fitted["layer"],
        probe=fitted["probe"],
        control=fitted["control"],
        contrast=task.is_contrast,
        cue=fitted.get("cue"),
        column=task.group_column if held_out else None,
        rows=len(task.labels),
        labels=len(np.unique(task.labels)),
        **stated("accuracy", found.accuracy if found else None),
        repeats=found.repeats if found else [],
        collapsed=fitted.get("collapsed", False),
    )


def with_gaps(scores: Sequence[LayerSummary]) -> list[LayerSummary]:
    """Give each challenge score its gap: the eval score of the same probe, minus its own.

    There is none if the two have different numbers of labels, and so different chance levels.
    """

    def key(one: LayerSummary) -> tuple[object, ...]:
        return one.step, one.layer, one.probe, one.control, one.contrast, one.cue, one.labels

    inside = {key(one): estimate_of(one) for one in scores if one.dataset == "eval"}
    gapped = []
    for one in scores:
        first, second = inside.get(key(one)), estimate_of(one)
        if one.dataset != "eval" and one.control is None and first and second:
            one = one.model_copy(update=stated("gap", difference(first, second)))
        gapped.append(one)
    return gapped
