"""Write a training file in which an audit's shortcuts no longer predict the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuetrace.core.errors import InputError, listed
from cuetrace.core.files import write_atomic
from cuetrace.core.types import Floats, Input, Labelled
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.cue import Cue, is_repaired_by_edits
from cuetrace.cues.finder import cue_name, restore
from cuetrace.cues.policy import finding_key
from cuetrace.data.files.spreadsheets import csv_bytes
from cuetrace.data.files.writing import Original
from cuetrace.data.labels.multi_label import label_matrix
from cuetrace.data.source import Data
from cuetrace.editing.repairing import Strategy, repair_rows, row_weights
from cuetrace.results.folder import AuditFolder, Results

_MOST_LABELS_SHOWN = 4


@dataclass(frozen=True)
class Repaired:
    original: Original
    inputs: list[Input]
    weights: Floats | None
    lines: list[str]

    def write(self, out: Path) -> list[str]:
        """Returns lines that say what was changed."""
        table, examples = self.original.table, self.original.examples
        self.original.write_edited(self.inputs, out)
        changed = sum(old != new for old, new in zip(examples.inputs, self.inputs, strict=True))
        lines = [f"Wrote {out}: the text of {counted(changed, 'row')} changed, of {len(table):,}."]
        if self.weights is not None:
            each = np.ones(len(table))
            each[examples.rows] = self.weights
            write_atomic(weights_file(out), csv_bytes(["row", "weight"], enumerate(each.round(5))))
            lines.append(f"Wrote {weights_file(out)}: multiply each row's loss by its weight.")
        return [*examples.notes, *self.lines, *lines]


def weights_file(out: Path) -> Path:
    return out.with_name(f"{out.name.partition('.')[0]}.weights.csv")


def repair(
    audit: Path, data: Data, out: Path, *, strategy: Strategy, seed: int, named: Sequence[str] = ()
) -> list[str]:
    results = AuditFolder(audit).read_finished()
    repaired = repair_data(
        results, cues_to_repair(results, audit, named), data, out, strategy, seed
    )
    weights = weights_file(out)
    if repaired.weights is not None and (weights == out or weights.exists()):
        raise InputError(f"The rows' weights would overwrite {weights}. Choose another --out.")
    return repaired.write(out)


def cues_to_repair(results: Results, audit: Path, named: Sequence[str]) -> list[int]:
    """The places in the summary of its shortcuts, and of the cues that the user names."""
    if results.summary.is_ranking:
        raise InputError(
            f"The audit in {audit} is of a {results.summary.task} task, and cuetrace repairs only "
            "a classifier's data. Its report says what to change; audit the new model, and compare."
        )
    cues = {n: cue for n, cue in enumerate(results.summary.cues) if cue.label is not None}
    keys = {finding_key(cue.text) for cue in cues.values()}
    if unknown := [text for text in named if finding_key(text) not in keys]:
        raise InputError(
            f"The audit in {audit} has no cue {listed(unknown)} that points to a label. Name one "
            f"of {listed(cue.text for cue in cues.values())}, or audit again with --forbid."
        )
    asked = set(map(finding_key, named))
    chosen = [
        n
        for n, cue in cues.items()
        if (cue.flagged and cue.grade == "shortcut") or finding_key(cue.text) in asked
    ]
    if not chosen:
        raise InputError(
            f"The audit in {audit} has no cue that is graded shortcut and is not accepted, so "
            "there is nothing to repair. To repair another, name it with --cue."
        )
    return chosen


def repair_data(
    results: Results,
    chosen: Sequence[int],
    data: Data,
    out: Path | None,
    strategy: Strategy,
    seed: int,
) -> Repaired:
    """`out`, if given, must be new."""
    summary, stored = results.summary, [results.manifest["cues"][n] for n in chosen]
    audited = summary.data.get("train") or summary.data["eval"]
    like, is_multi = (audited.text, audited.label), results.manifest.get("multi_label", False)
    original = Original.read(
        data, "train", out, like, multi_label=is_multi, classes=audited.label_map
    )
    examples, cues = original.examples, list(map(restore, stored))
    if len(examples.fields) != len(audited.text):
        raise InputError(
            f"The audit is of the text columns {listed(audited.text)}, and {examples.origin} has "
            f"{listed(examples.fields)}. Name them with --text and --pair."
        )
    if not any(cue.shows(examples.inputs).any() for cue in cues):
        raise InputError(
            f"No row of {examples.origin} holds {and_list([_name(cue) for cue in cues])}. Give "
            "--train the file that the model was trained on. If this is it, the model knew the cue "
            "before, and needs new rows in which it points the wrong way."
        )
    inputs, weights, lines = examples.inputs, np.ones(len(examples)), []
    are_cut = any(one.truncated for one in summary.data.values())
    heads = results.manifest["model_labels"]
    for column in dict.fromkeys(one.get("column") for one in stored):
        labels = examples.labels
        if column is not None:
            has = label_matrix(examples, data.label_map, heads)[:, column]
            labels = [heads[column] if one else "the rest" for one in has]
        names, classes = np.unique(labels, return_inverse=True)
        of_label = [
            cue for cue, one in zip(cues, stored, strict=True) if one.get("column") == column
        ]
        before, edited = Labelled(inputs, classes), [*filter(is_repaired_by_edits, of_label)]
        inputs = repair_rows(before, edited, strategy, seed, are_cut=are_cut)
        after = Labelled(inputs, classes)
        weights *= row_weights(after, [cue for cue in of_label if cue not in edited])
        lines += [_describe_shares(cue, names.tolist(), before, after, weights) for cue in of_label]
    is_weighed = not all(is_repaired_by_edits(cue) for cue in cues)
    return Repaired(original, inputs, weights if is_weighed else None, lines)


def _name(cue: Cue) -> str:
    return cue_name(cue.text, cue.kind)


def _describe_shares(
    cue: Cue, labels: list[str], before: Labelled, after: Labelled, weights: Floats
) -> str:
    old, new = (
        np.bincount(rows.classes, cue.holds(rows.inputs) * each) / np.bincount(rows.classes, each)
        for rows, each in ((before, np.ones(len(before))), (after, weights))
    )
    order = np.argsort(-old, kind="stable")
    shares = [f"{labels[k]} {old[k]:.0%} → {new[k]:.0%}" for k in order[:_MOST_LABELS_SHOWN]]
    if len(rest := order[_MOST_LABELS_SHOWN:]):
        shares.append(f"{len(rest)} more {old[rest].mean():.0%} → {new[rest].mean():.0%}")
    how = "" if is_repaired_by_edits(cue) else ", by weight"
    return f"{_name(cue)}, share of each label's rows{how}: {', '.join(shares)}"
