"""What goes with the labels in a dataset, with no model to ask."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuetrace.core.types import Embed, Examples, Input, Labelled
from cuetrace.cues.evidence import EvidenceCollector, tally
from cuetrace.cues.grading import weighed, weight
from cuetrace.cues.kind import Cue
from cuetrace.cues.members import list_members
from cuetrace.cues.origin import find_origin
from cuetrace.cues.screening import one_for_each
from cuetrace.cues.search import nominees
from cuetrace.cues.search_data import SearchData
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.reading import label_key
from cuetrace.models.preparing import Preparer
from cuetrace.report.wording.cues import risk
from cuetrace.results.scan import ScannedCue
from cuetrace.results.summary import CueCounts

_MINED_ROWS = 20_000
_MOST_CUES = 12


def scan_cues(
    data: Examples, held_out: Examples | None, embed: Embed | None, *, examples: bool
) -> list[ScannedCue]:
    """The least like the task come first, by the evidence that an audit would weigh."""
    names, classes = np.unique(data.labels, return_inverse=True)
    labels, datasets = names.tolist(), {TRAIN: Labelled(data.inputs, classes)}
    if held_out is not None:
        numbers = {label_key(name): number for number, name in enumerate(labels)}
        own = np.array([numbers.get(label_key(label), -1) for label in held_out.labels])
        if (own >= 0).any():
            datasets[EVAL] = Labelled(held_out.inputs, own).take(np.flatnonzero(own >= 0))
    search = SearchData(
        data.fields,
        datasets.get(EVAL, datasets[TRAIN]),
        datasets[TRAIN] if EVAL in datasets else None,
        Preparer().make_room,
        labels=labels,
        embed=embed,
        most_mined=_MINED_ROWS,
    )
    found = [one.cue for one in sorted(nominees(search), key=lambda one: -one.z)]
    collector = EvidenceCollector(search, found)
    collector.look_past_leaks()
    worries = {cue: weight(collector.about(cue)) for cue in found}
    ranked = one_for_each(dict.fromkeys(found, 1.0), worries, search)[:_MOST_CUES]

    def describe(cue: Cue) -> ScannedCue:
        label, evidence = (
            None if cue.target is None else labels[cue.target],
            weighed(collector.about(cue)),
        )
        tallies = {name: tally(cue, rows) for name, rows in datasets.items() if label is not None}
        origin = None
        if data.metadata and label is not None:
            origin = find_origin(
                cue.holds(data.inputs), classes == cue.target, data.metadata, label
            )
        return ScannedCue(
            text=cue.text,
            kind=cue.kind,
            field=data.fields[cue.field],
            label=label,
            **cue.described(),
            reason=risk(evidence, cue.kind, label),
            evidence=evidence,
            members=list_members(cue, search) if examples else [],
            origin=origin if examples else origin and origin.model_copy(update={"value": None}),
            counts={
                n: CueCounts(rows=x[0] + x[2], rows_with_label=x[0]) for n, x in tallies.items()
            },
        )

    return list(map(describe, ranked))


def count_repeats(data: Examples, held_out: Examples | None) -> dict[str, Any]:
    labels = defaultdict(list)
    for item, label in zip(data.inputs, data.labels, strict=True):
        labels[_plain(item)].append(label)
    return {
        "duplicates": len(data) - len(labels),
        "conflicting": sum(len(own) for own in labels.values() if len(set(own)) > 1),
        "shared_with_eval": held_out and sum(_plain(item) in labels for item in held_out.inputs),
    }


def _plain(item: Input) -> Sequence[str]:
    return tuple(" ".join(text.casefold().split()) for text in item)
