"""What goes with the labels in a dataset, with no model to ask."""

from collections import defaultdict
from typing import Any

import numpy as np

from cuetrace.auditing.held_out import plain_form
from cuetrace.core.progress import Reporter
from cuetrace.core.types import Embed, Examples, Labelled, Shape
from cuetrace.cues.cue import Cue
from cuetrace.cues.search_data import SearchData
from cuetrace.cues.sides import SideCue
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.labels.cells import label_key
from cuetrace.grading.collecting import EvidenceCollector, count_rows
from cuetrace.grading.members import list_members, side_rows
from cuetrace.grading.origin import find_origin
from cuetrace.grading.weights import weighed, weight
from cuetrace.models.preparing import Preparer
from cuetrace.report.wording.cues import reason_for_risk
from cuetrace.results.errors import MarkedRow
from cuetrace.results.evidence import of_shape
from cuetrace.results.scan import ScannedCue
from cuetrace.search.candidates import nominees
from cuetrace.search.screening import one_for_each
from cuetrace.search.sides import is_part_of, is_spelt_out

_MINED_ROWS = 20_000
_MOST_CUES = 12
_EXAMPLES = 3
_EXAMPLE_LENGTH = 100


def scan_cues(
    data: Examples,
    held_out: Examples | None,
    embed: Embed | None,
    shape: Shape,
    reporter: Reporter,
    *,
    examples: bool,
) -> list[ScannedCue]:
    """The least like the task come first, by the evidence that an audit would weigh."""
    names, classes = np.unique(data.labels, return_inverse=True)
    if shape != "classes":  # the class that comes out above is the second, and first by its name
        names, classes = names[::-1], 1 - classes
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
        shape=shape,
    )
    found = [one.cue for one in sorted(nominees(search, reporter), key=lambda one: -one.z)]
    collector = EvidenceCollector(search, found)
    with reporter.bar("Asking what they mean", len(found)) as advance:
        collector.look_past_leaks(found, advance)
    evidence = reporter.track("Weighing the evidence", found, collector.about)
    scores = dict(zip(found, map(weight, evidence), strict=True))
    for side in [cue for cue in found if isinstance(cue, SideCue)]:
        if any(is_spelt_out(side, cue, search) for cue in scores):
            del scores[side]
            continue
        for cue in [x for x in scores if is_part_of(x, collector.about(x), side, search)]:
            scores[side] = max(scores[side], scores.pop(cue))
    ranked = one_for_each(dict.fromkeys(found, 1.0), scores, search)[:_MOST_CUES]

    def describe(cue: Cue) -> ScannedCue:
        label = None if cue.target is None else labels[cue.target]
        evidence = of_shape(weighed(collector.about(cue)), shape)
        return ScannedCue(
            text=cue.text,
            kind=cue.kind,
            field=data.fields[cue.field],
            label=label,
            **cue.described(),
            reason=reason_for_risk(evidence, cue.kind, label),
            evidence=evidence,
            members=list_members(cue, search) if examples else [],
            sides=side_rows(cue, search) if examples else [],
            examples=_examples(cue, data, datasets[TRAIN]) if examples else [],
            origin=find_origin(cue, datasets[TRAIN], data.metadata, labels, show=examples),
            counts=count_rows(cue, datasets),
        )

    return reporter.track("Counting their rows", ranked, describe)


def _examples(cue: Cue, data: Examples, rows: Labelled) -> list[MarkedRow]:
    """A style or a topic has rows from both of its sides instead."""
    if cue.target is None or isinstance(cue, SideCue):
        return []
    own = np.flatnonzero(rows.classes == cue.target)[:_MINED_ROWS]
    held = {rows.inputs[at]: at for at in own[cue.holds(rows.take(own).inputs)].tolist()[::-1]}
    by_size = sorted(held, key=lambda item: abs(len(item[cue.field]) - _EXAMPLE_LENGTH))
    return [
        MarkedRow(
            row=data.rows[held[item]],
            texts=list(item[: len(data.fields)]),
            spans=[cue.spans(item[n]) if n == cue.field else [] for n in range(len(data.fields))],
        )
        for item in by_size[:_EXAMPLES]
    ]


def count_repeats(data: Examples, held_out: Examples | None) -> dict[str, Any]:
    labels = defaultdict(list)
    for item, label in zip(data.inputs, data.labels, strict=True):
        labels[plain_form(item)].append(label)
    return {
        "duplicates": len(data) - len(labels),
        "conflicting": sum(len(own) for own in labels.values() if len(set(own)) > 1),
        "shared_with_eval": held_out
        and sum(plain_form(item) in labels for item in held_out.inputs),
    }
