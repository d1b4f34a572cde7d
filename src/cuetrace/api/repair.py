"""Write a training file in which an audit's shortcuts no longer predict the label."""

from pathlib import Path

import numpy as np

from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Labelled
from cuetrace.core.wording import and_list, counted
from cuetrace.cues.kind import Cue, cue_name, restore
from cuetrace.cues.repairing import Strategy, rates_by_class, repair_rows
from cuetrace.data.source import Data
from cuetrace.data.writing import Original
from cuetrace.store.folder import AuditFolder, Results

_MOST_LABELS_TOLD = 4


def repair(audit: Path, data: Data, out: Path, *, strategy: Strategy, seed: int) -> list[str]:
    """Returns lines that say what was changed."""
    results = AuditFolder(audit).read_finished()
    cues, passed_over = _repairable(results, audit)
    original = Original.read(data, "train", out, like=_audited_columns(results))
    examples = original.examples
    if len(examples.fields) != len(results.summary.data["eval"].text):
        raise InputError(
            f"The audit is of the text columns {listed(results.summary.data['eval'].text)}, and "
            f"{examples.origin} has {listed(examples.fields)}. Name them with --text and --pair."
        )
    if not any(cue.holds(examples.inputs).any() for cue in cues):
        raise InputError(
            f"No row of {examples.origin} holds {and_list([_name(cue) for cue in cues])}. Give "
            "--train the file that the model was trained on."
        )
    labels, classes = np.unique(examples.labels, return_inverse=True)
    before = Labelled(examples.inputs, classes)
    are_cut = any(one.truncated for one in results.summary.data.values())
    after = Labelled(repair_rows(before, cues, strategy, seed, are_cut=are_cut), classes)
    original.write_edited(after.inputs, out)
    lines = [_tell(cue, labels.tolist(), before, after) for cue in cues]
    changed = sum(old != new for old, new in zip(before.inputs, after.inputs, strict=True))
    return [
        *examples.notes,
        *lines,
        *passed_over,
        f"Wrote {out}: the text of {counted(changed, 'row')} changed, of {len(original.table):,}.",
    ]


def _repairable(results: Results, audit: Path) -> tuple[list[Cue], list[str]]:
    pairs = zip(results.summary.cues, map(restore, results.manifest["cues"]), strict=True)
    shortcuts = [cue for told, cue in pairs if told.flagged and told.grade == "shortcut"]
    cues = [cue for cue in shortcuts if cue.repairable]
    others = [
        f"{cue.text} cannot be edited away without changing what rows mean; add rows in which it "
        "points the wrong way."
        for cue in shortcuts
        if cue not in cues
    ]
    if not cues:
        raise InputError(
            f"The audit in {audit} has no cue that can be edited, is graded shortcut and is not "
            f"accepted, so there is nothing to repair. {' '.join(others)}"
            f"{'' if others else 'To repair a suspect cue, audit again with --forbid.'}"
        )
    return cues, others


def _audited_columns(results: Results) -> tuple[list[str], str]:
    audited = results.summary.data.get("train") or results.summary.data["eval"]
    return audited.text, audited.label


def _name(cue: Cue) -> str:
    return cue_name(cue.text, cue.kind)


def _tell(cue: Cue, labels: list[str], before: Labelled, after: Labelled) -> str:
    old, new = rates_by_class(cue, before), rates_by_class(cue, after)
    order = np.argsort(-old, kind="stable")
    shares = [f"{labels[k]} {old[k]:.0%} → {new[k]:.0%}" for k in order[:_MOST_LABELS_TOLD]]
    if len(rest := order[_MOST_LABELS_TOLD:]):
        shares.append(f"{len(rest)} more {old[rest].mean():.0%} → {new[rest].mean():.0%}")
    return f"{_name(cue)}, share of each label's rows: {', '.join(shares)}"
