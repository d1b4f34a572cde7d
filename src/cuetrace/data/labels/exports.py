"""Where annotation tools keep their labels, and which of those count."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from cuetrace.data.cells import cell_text, structure
from cuetrace.data.table import Table, name_key

_PRODIGY_FIELDS = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id"}
_LABEL_STUDIO_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_LABEL_STUDIO_ANSWERS = ("choices", "taxonomy", "rating", "labels")
_HOT, _COLD = ("1", "True"), ("0", "False", "")


def with_annotations_read(table: Table) -> Table:
    cells = dict(zip(table.columns, table.cells, strict=True))
    for read in (_prodigy, _label_studio, _label_studio_min, _scores_by_class):
        if (found := read(table, cells)) is not None:
            return found
    return table


def _prodigy(table: Table, cells: dict[str, list[str]]) -> Table | None:
    """A label is only a question until its answer is `accept`."""
    answers = [answer.strip().lower() for answer in cells.get("answer", [])]
    name = next((name for name in ("accept", "label") if name in cells), None)
    given = set(answers) - {""}
    if name is None or not given or not given <= {"accept", "reject", "ignore"}:
        return None
    if not _PRODIGY_FIELDS & cells.keys() and "ignore" not in given:
        return None
    asked = cells[name]
    if name == "accept" and "label" in cells:  # sessions of both kinds in one dataset
        asked = [a or b for a, b in zip(asked, cells["label"], strict=True)]
    rejected, notes = "", []
    if name == "label" and len(only := set(asked) - {""}) == 1 and "reject" in given:
        rejected = f"not_{only.pop()}"  # one question throughout, so no is an answer too
        notes.append(f"{table.origin}: rows that were rejected in Prodigy are {rejected!r}.")
    labels = [
        label if answer == "accept" else rejected if answer == "reject" and label else ""
        for label, answer in zip(asked, answers, strict=True)
    ]
    if dropped := sum(bool(a) and not b for a, b in zip(asked, labels, strict=True)):
        notes.append(
            f"{table.origin}: {dropped:,} row(s) were not accepted in Prodigy, so they have no "
            f"label in column {name!r}."
        )
    return _labelled(table, {name: labels}, notes)


def _label_studio(table: Table, cells: dict[str, list[str]]) -> Table | None:
    """Each of the form's controls becomes a column."""
    tasks = cells.get("annotations") or cells.get("completions") or []
    if not any('"from_name"' in task or "'from_name'" in task for task in tasks):
        return None
    labels: dict[str, list[str]] = defaultdict(lambda: [""] * len(table))
    disputed, spellings = set(), dict[str, str]()
    for row, task in enumerate(tasks):
        done = [a for a in _objects(structure(task)) if not a.get("was_cancelled")]
        votes = defaultdict(list)
        for annotation in [one for one in done if one.get("ground_truth")] or done:
            for control, answer in _answers(annotation).items():
                votes[spellings.setdefault(name_key(control), control)].append(answer)
        for control, answers in votes.items():
            agreed = len(set(map(name_key, answers))) == 1
            column = f"annotations.{control}" if control in cells else control
            labels[column][row] = answers[0] if agreed else ""
            disputed |= set() if agreed else {row}
    note = (
        f"{table.origin}: annotators disagree on {len(disputed):,} task(s), which have no label "
        "unless one annotation is marked as ground truth."
    )
    return _labelled(table, dict(labels), [note] if disputed else []) if labels else None


def _answers(annotation: dict[str, Any]) -> dict[str, str]:
    chosen: dict[str, list[Any]] = defaultdict(list)
    for result in _objects(annotation.get("result")):
        value = result.get("value")
        if not isinstance(value, dict) or "start" in value:  # a span, not the whole text
            continue
        for kind in (kind for kind in _LABEL_STUDIO_ANSWERS if kind in value):
            for answer in value[kind] if isinstance(value[kind], list) else [value[kind]]:
                path = answer if isinstance(answer, list) else [answer]
                chosen[str(result.get("from_name"))].append("/".join(map(cell_text, path)))
    return {
        control: answers[0] if len(answers) == 1 else cell_text(sorted(answers))
        for control, answers in chosen.items()
    }


def _objects(value: object) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _label_studio_min(table: Table, cells: dict[str, list[str]]) -> Table | None:
    if not {"annotator", "annotation_id"} <= cells.keys():
        return None
    return replace(table, label_columns=tuple(n for n in cells if n not in _LABEL_STUDIO_FIELDS))


def _scores_by_class(table: Table, cells: dict[str, list[str]]) -> Table | None:
    """spaCy's `"cats": {"good": 1, "bad": 0}`, which reading has made a column for each class."""
    for name in ("cats", "label", "labels"):
        classes = {c.partition(".")[2]: v for c, v in cells.items() if c.startswith(f"{name}.")}
        binary = all(set(column) <= {*_HOT, *_COLD} for column in classes.values())
        if len(classes) > 1 and binary and not {name, "label", "labels"} & cells.keys():
            hot = [
                cell_text([one for one, column in classes.items() if column[row] in _HOT])
                for row in range(len(table))
            ]
            return _labelled(table, {name: hot}, [])
    return None


def _labelled(table: Table, labels: dict[str, list[str]], notes: list[str]) -> Table:
    read = table.with_columns(labels)
    return replace(read, label_columns=tuple(labels), notes=(*table.notes, *notes))
