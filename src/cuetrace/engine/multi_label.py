"""A multi-label head: one audit for each label, on shared answers, and their results as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cuetrace.analyses.analysis import Context
from cuetrace.analyses.cues.summarising import worry
from cuetrace.analyses.plan import finding_key
from cuetrace.core.digest import rng_for
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Bools
from cuetrace.cues.kind import restore
from cuetrace.data.datasets import EVAL, TRAIN, LoadedDataset
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.engine.saved import run_audit, scored_rows
from cuetrace.engine.tables import cue_rows_table
from cuetrace.measures.intervals import Estimate, mean_of, share
from cuetrace.report.wording import verdict as wording
from cuetrace.report.wording.caveats import not_checked
from cuetrace.results.folder import Results
from cuetrace.results.summary import CheckpointSummary, Summary, evidence

_LEAST_ROWS = 10
_MOST_UNTESTED = 0.5
_CALLS_A_LABEL = 300


def run_multi_label(
    context: Context,
    given: Mapping[str, LoadedDataset],
    settings: AuditSettings,
    accept: Sequence[str],
) -> Results:
    target, labels, budget = (
        context.target,
        context.target.last.labels,
        context.target.budget,
    )
    most = scored_rows(settings, target, given)
    used = {name: one if name == TRAIN else _sampled(one, most) for name, one in given.items()}
    gold = {name: label_matrix(one.examples, one.label_map, labels) for name, one in used.items()}
    if settings.unlabelled:
        gold[EVAL] = _answers(context, used[EVAL])
    sizes = gold[EVAL].sum(axis=0)
    columns = [
        k for k in range(len(labels)) if _LEAST_ROWS <= sizes[k] <= len(gold[EVAL]) - _LEAST_ROWS
    ]
    if not columns:
        raise InputError(
            f"No label is in {_LEAST_ROWS} rows of {given[EVAL].examples.origin} and absent from "
            f"{_LEAST_ROWS}. Pass more eval rows."
        )
    for name, one in used.items():  # every label's audit needs these, so they are no one's share
        for checkpoint in target.run.checkpoints if name != TRAIN else ():
            context.measurer(checkpoint).logits(one.examples.inputs)
    if budget.left < _CALLS_A_LABEL * len(columns):
        raise InputError(f"--max-calls is too low for {len(columns)} labels. Raise it.")
    parts, held = dict[int, Results](), dict[str, object]()
    with context.reporter.bar(f"Auditing {len(columns)} labels", len(columns)) as advance:
        for done, column in enumerate(columns):
            view = replace(target, column=column)
            binary = {
                name: _binary(one, gold[name][:, column], view.labels) for name, one in used.items()
            }
            own = replace(context, target=view, reporter=Reporter(quiet=True), held=held)
            with budget.setting_aside(budget.left * (1 - 1 / (len(columns) - done))):
                parts[column] = run_audit(own, binary, settings, accept)
            advance(1)
    return _as_one(parts, labels, gold, given)


def _sampled(one: LoadedDataset, most: int) -> LoadedDataset:
    rows = np.sort(rng_for("scored rows").permutation(len(one.examples))[:most])
    return replace(one, examples=one.examples.take(rows))


def _answers(context: Context, one: LoadedDataset) -> Bools:
    target, said = context.target, []
    for column in range(len(target.last.labels)):
        view = replace(context, target=replace(target, column=column))
        said.append(view.measurer(target.run.checkpoints[-1]).logits(one.examples.inputs).argmax(1))
    return np.array(said, dtype=bool).T


def _binary(one: LoadedDataset, has: Bools, names: Sequence[str]) -> LoadedDataset:
    labels = [names[int(own)] for own in has]
    examples = replace(one.examples, labels=labels, label_sets=None, label_names=())
    return replace(one, examples=examples, label_map={x: k for k, x in enumerate(names)})


def _as_one(
    parts: Mapping[int, Results],
    labels: Sequence[str],
    gold: Mapping[str, Bools],
    given: Mapping[str, LoadedDataset],
) -> Results:
    first = next(iter(parts.values()))
    cues = [(told, k, n) for k, part in parts.items() for n, told in enumerate(part.summary.cues)]
    cues = [one for one in cues if one[0].label in (labels[one[1]], None)]
    cues.sort(key=lambda one: worry(one[0]))
    trials = [
        parts[k].trials[parts[k].trials["cue"] == n].assign(cue=place)
        for place, (_, k, n) in enumerate(cues)
    ]
    stored = [parts[k].manifest["cues"][n] | {"column": k} for _, k, n in cues]
    names = {name: _joined(own, labels) for name, own in gold.items() if name != TRAIN}
    predictions = _predictions(parts, labels)
    summary = first.summary.model_copy(
        update={
            "cues": [told for told, _, _ in cues],
            "groups": [g for part in parts.values() for g in part.summary.groups if g.label],
            "checkpoints": _checkpoints(parts, labels, predictions),
            "data": {
                name: told.model_copy(update={"rows": len(given[name].examples), "label_map": {}})
                for name, told in first.summary.data.items()
            },
        }
    )
    flagged = [restore(one) for one, (told, *_) in zip(stored, cues, strict=True) if told.flagged]
    edits = pd.concat([part.edits for part in parts.values()], ignore_index=True)
    return Results(
        first.manifest | {"cues": stored},
        _noting_samples(_with_verdict(summary, parts, labels, gold[EVAL]), gold),
        [],
        first.rows.assign(label=[label for name in summary.data for label in names.get(name, [])]),
        predictions,
        pd.concat(trials, ignore_index=True) if trials else first.trials[:0],
        cue_rows_table({name: one.examples for name, one in given.items()}, flagged),
        edits.assign(label=[names[EVAL][at] for at in edits["at"]]),
    )


def _noting_samples(summary: Summary, gold: Mapping[str, Bools]) -> Summary:
    """Each label's audit took the sample for the whole."""
    flag = "--max-calls" if summary.option("max_calls") else "--eval-rows"
    sampled = [
        evidence("sampled", dataset=name, flag=flag, used=len(gold[name]), rows=one.rows)
        for name, one in summary.data.items()
        if len(gold[name]) < one.rows
    ]
    return summary.model_copy(update={"not_checked": summary.not_checked + not_checked(sampled)})


def _joined(rows: Bools, labels: Sequence[str]) -> list[str]:
    return [",".join(np.array(labels)[own]) for own in rows]


def _predictions(parts: Mapping[int, Results], labels: Sequence[str]) -> pd.DataFrame:
    """A row is correct if every audited label is."""
    tables, names = [part.predictions for part in parts.values()], [labels[k] for k in parts]
    said = np.array([t["predicted"] == name for t, name in zip(tables, names, strict=True)]).T
    right = np.all([table["correct"].fillna(False) for table in tables], axis=0)
    correct = pd.Series(right).where(tables[0]["correct"].notna())
    return tables[0].assign(predicted=_joined(said, names), correct=correct)


def _checkpoints(
    parts: Mapping[int, Results], labels: Sequence[str], predictions: pd.DataFrame
) -> list[CheckpointSummary]:
    found = []
    for alike in zip(*(part.summary.checkpoints for part in parts.values()), strict=True):
        step, datasets = alike[0].step, alike[0].accuracy
        rows = predictions if step is None else predictions[predictions["step"] == step]
        exact = {n: share(rows[rows["dataset"] == n]["correct"].to_numpy(bool)) for n in datasets}
        even = {
            n: mean_of(
                [Estimate(x.balanced_accuracy[n], *x.balanced_accuracy_ci[n]) for x in alike]
            )
            for n in datasets
        }
        scores = {
            "accuracy": {name: one.value for name, one in exact.items()},
            "accuracy_ci": {name: one.interval for name, one in exact.items()},
            "balanced_accuracy": {name: one.value for name, one in even.items()},
            "balanced_accuracy_ci": {name: one.interval for name, one in even.items()},
            "labels": [x for one in alike for x in one.labels if x.label in labels],
        }
        found.append(alike[0].model_copy(update=scores))
    return found


def _with_verdict(
    summary: Summary, parts: Mapping[int, Results], labels: Sequence[str], gold: Bools
) -> Summary:
    verdicts = {k: part.summary.verdict for k, part in parts.items()}
    unseen = [
        k
        for k, name in enumerate(labels)
        if verdicts.get(k) is None or name in parts[k].summary.untested_labels
    ]
    missed = gold[:, unseen].sum() / gold.sum()
    cues, groups = summary.cues, summary.final_groups
    grades = {cue.grade for cue in cues if cue.flagged}
    options = (*summary.option("forbid"), *summary.option("forbid_pattern"))
    untried = [cue for cue in cues if cue.strength is None]
    if {finding_key(cue.text) for cue in untried} & set(map(finding_key, options)):
        verdict, reasons = None, [wording.no_verdict(evidence("forbidden_untested"))]
    elif "shortcut" not in grades and missed > _MOST_UNTESTED:
        verdict, reasons = None, [wording.no_verdict(evidence("few_labels_judged", share=missed))]
    elif grades or any(group.failing for group in groups):
        verdict = "shortcut" if "shortcut" in grades else "suspect"
        reasons = wording.faults(cues, groups, len(summary.data[EVAL].text) == 2)
    else:
        verdict, reasons = "none_found", wording.nothing_found(cues, groups, True, 0, 0)
    untested = [labels[k] for k in unseen]
    left_out = [evidence("absent_labels")]
    left_out += [evidence("unjudged_labels", labels=untested, count=len(untested))] * bool(untested)
    everywhere = [part.summary for part in parts.values()]
    last, peak = (
        summary.checkpoints[-1],
        dict.fromkeys(("peak_step", "peak_accuracy", "peak_accuracy_ci")),
    )
    return summary.model_copy(
        update={
            "verdict": verdict,
            "reasons": reasons,
            "next_steps": wording.next_steps(cues, groups),
            "untested_labels": untested,
            # What holds for one label alone would read as if it held for the model.
            "warnings": [x for x in summary.warnings if all(x in s.warnings for s in everywhere)],
            "not_checked": not_checked(left_out)
            + [x for x in summary.not_checked if all(x in s.not_checked for s in everywhere)],
            "stabilization": summary.stabilization.model_copy(update=peak),
            "recommended": type(summary.recommended)(
                step=last.step, name=last.name, reason=wording.why_kept(evidence("last"))
            ),
        }
    )
