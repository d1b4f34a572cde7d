"""Where annotation tools keep their labels, and which of those are final."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from cuetrace.data.cells import cell_text, structure
from cuetrace.data.columns import LABEL_NAMES, TEXT_NAMES
from cuetrace.data.source import Data
from cuetrace.data.table import Table, name_key

_Cells = dict[str, list[str]]
_Votes = list[list[list[str]]]
"""For each row, the classes that each of its final answers chose."""

_PRODIGY_FIELDS = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id"}
_LABEL_STUDIO_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_LABEL_STUDIO_ANSWERS = ("choices", "taxonomy", "rating", "labels")
_HOT, _COLD = ("1", "True"), ("0", "False", "")
_STATUS_COLUMNS = ("annotation_status", "answer_status", "label_status", "response_status")
_ANSWER_NAMES = {*LABEL_NAMES, "annotations", "answers", "responses"}
_ANSWER_KEYS = {"status", "user_id"}
_NOT_FINAL = {
    *("default", "draft", "edited", "in_progress", "incomplete", "pending", "unfinished"),
    *("canceled", "cancelled", "deleted", "discarded", "rejected", "skipped", "withdrawn"),
}


def with_annotations_read(table: Table, data: Data) -> Table:
    cells = dict(zip(table.columns, table.cells, strict=True))
    others = (_label_studio, _flat_export, _answer_lists, _scores_by_class)
    for read in (partial(_prodigy, data), *others):
        if (found := read(table, cells)) is not None:
            return found
    return table


def unfinished_rows(table: Table, label: str, data: Data) -> set[int]:
    """The rows whose label has a status that is not final, unless --where chooses by status."""
    names = {*_STATUS_COLUMNS, f"{label}.status", f"{label.rpartition('.')[0]}.status"}
    filtered = set(map(name_key, data.where_columns))
    rows: set[int] = set()
    for name, cells in zip(table.columns, table.cells, strict=True):
        key = name_key(name)
        if key not in {"status", *map(name_key, names)} - filtered or name == label:
            continue
        statuses = {cell: name_key(cell) for cell in set(cells)}
        # A bare "status" is more often that of a ticket or an order, so it needs Argilla's words.
        words = set(statuses.values())
        is_argilla = "annotation_agent" in table.columns or (
            "discarded" in words and words & {"submitted", "validated"}
        )
        if key != "status" or is_argilla:
            rows |= {row for row, cell in enumerate(cells) if statuses[cell] in _NOT_FINAL}
    return rows


def _prodigy(data: Data, table: Table, cells: _Cells) -> Table | None:
    """A row is a question about a text, and a text may be asked about once for each label."""
    answers = [answer.strip().lower() for answer in cells.get("answer", [])]
    name = next((name for name in ("accept", "label") if name in cells), None)
    kinds = set(answers) - {""}
    if name is None or not kinds or not kinds <= {"accept", "reject", "ignore"}:
        return None
    if not _PRODIGY_FIELDS & cells.keys() and "ignore" not in kinds:
        return None
    first_rows = _first_rows(table, data)
    votes: _Votes = [[] for _ in answers]
    verdicts: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row, answer in enumerate(answers):
        choices, label = (cells[key][row] if key in cells else "" for key in ("accept", "label"))
        if label and not structure(choices) and answer in ("accept", "reject"):
            verdicts[first_rows[row]][label].add(answer)
        elif choices and answer == "accept":
            votes[first_rows[row]].append(_as_classes(structure(choices) or choices.strip("[]")))
    labels = {label for asked in verdicts.values() for label in asked}
    notes, incomplete = [], set()
    for row, asked in verdicts.items():
        accepted = [label for label, seen in asked.items() if "accept" in seen]
        undisputed = [label for label, seen in asked.items() if seen == {"accept"}]
        if len(labels) == 1:  # one question throughout, so "no" is a class too
            accepted, undisputed = (x or [f"not_{min(labels)}"] for x in (accepted, undisputed))
        elif len(asked) < len(labels) and "reject" in kinds:
            incomplete.add(row)
        votes[row] += [accepted, undisputed]
    if len(labels) == 1 and "reject" in kinds:
        notes.append(f"{table.origin}: rows rejected in Prodigy are {f'not_{min(labels)}'!r}.")
    table = replace(
        table,
        notes=(*table.notes, *notes),
        repeats={row: first for row, first in enumerate(first_rows) if row != first},
        partly_labelled=frozenset(incomplete),
    )
    return _with_votes(table, {name: votes})


def _first_rows(table: Table, data: Data) -> list[int]:
    """For each row, the first that has the same text and that --where treats alike."""
    text = next((name for name in (data.text, *TEXT_NAMES) if name in table.columns), None)
    names = [text or "_input_hash", *filter(None, [data.pair]), *data.where_columns]
    columns = [table.cells[j] for name in names if (j := table.find(str(name))) is not None]
    keys = (
        zip(*columns, strict=True) if text or "_input_hash" in table.columns else range(len(table))
    )
    first: dict[object, int] = {}
    return [first.setdefault(key, row) for row, key in enumerate(keys)]


def _label_studio(table: Table, cells: _Cells) -> Table | None:
    """Each of the form's controls becomes a column."""
    tasks = cells.get("annotations") or cells.get("completions") or []
    if not any('"from_name"' in task or "'from_name'" in task for task in tasks):
        return None
    forms, controls = [], dict[str, str]()
    for task in tasks:
        final = list(filter(_is_final, _objects(structure(task))))
        chosen = [one for one in final if one.get("ground_truth")] or final
        forms.append([_form_answers(annotation, controls) for annotation in chosen])
    votes = {
        f"annotations.{control}" if control in cells else control: [
            [form[control] for form in filled if control in form] or [[] for _ in filled]
            for filled in forms
        ]
        for control in controls.values()
    }
    return _with_votes(table, votes) if votes else None


def _form_answers(annotation: dict[str, Any], controls: dict[str, str]) -> dict[str, list[str]]:
    """The classes chosen in each control. `controls` gathers each one's first spelling."""
    chosen: dict[str, list[str]] = defaultdict(list)
    for result in _objects(annotation.get("result")):
        value, name = result.get("value"), str(result.get("from_name"))
        if not isinstance(value, dict) or "start" in value:  # a span, not the whole text
            continue
        for kind in (kind for kind in _LABEL_STUDIO_ANSWERS if kind in value):
            chosen[controls.setdefault(name_key(name), name)] += _as_classes(value[kind])
    return chosen


def _flat_export(table: Table, cells: _Cells) -> Table | None:
    """Argilla 1 and Label Studio's JSON-MIN have plain columns, some of which are the tool's."""
    if {"annotation", "annotation_agent"} <= cells.keys():
        return replace(table, label_columns=("annotation",))
    if {"annotator", "annotation_id"} <= cells.keys():
        return replace(
            table, label_columns=tuple(x for x in cells if x not in _LABEL_STUDIO_FIELDS)
        )
    return None


def _answer_lists(table: Table, cells: _Cells) -> Table | None:
    """Argilla's layouts: a list of answers with a status each, or a list of statuses beside."""
    votes: dict[str, _Votes] = {}
    for name, column in cells.items():
        sample = next((cell for cell in column if cell.strip("[] ")), "")
        keys = next(iter(_objects(structure(sample))), {}).keys()
        statuses = cells.get(f"{name.removesuffix('.value')}.status", [])
        # Other lists have a status too, so it takes a name or an annotator to show answers.
        is_named = not _ANSWER_NAMES.isdisjoint(name.split("."))
        if is_named and any(status.startswith("[") for status in statuses):
            rows = [_zipped(*pair) for pair in zip(column, statuses, strict=True)]
        elif keys & {"value", "label"} and (
            keys >= _ANSWER_KEYS or (is_named and keys & _ANSWER_KEYS)
        ):
            rows = [_objects(structure(cell)) for cell in column]
        else:
            continue
        # The nested export gives only the record's status.
        outer = cells["status"] if "status" in cells and name.startswith("responses.") else None
        votes[name] = [
            [
                _as_classes(answer.get("value", answer.get("label")))
                for answer in answers
                if _is_final({"status": outer and outer[row]} | answer)
            ]
            for row, answers in enumerate(rows)
        ]
    if not votes:
        return None
    read = _with_votes(table, votes)
    # A column that is called the label stays the first choice.
    return replace(read, label_columns=(*votes, *(cells.keys() & LABEL_NAMES) - votes.keys()))


def _zipped(values: str, statuses: str) -> list[dict[str, Any]]:
    pairs = zip(structure(values) or (), structure(statuses) or (), strict=False)
    return [{"value": value, "status": status} for value, status in pairs]


def _scores_by_class(table: Table, cells: _Cells) -> Table | None:
    """spaCy's `"cats": {"good": 1, "bad": 0}`, which reading has made a column for each class."""
    for name in ("cats", "label", "labels"):
        classes = {c.partition(".")[2]: v for c, v in cells.items() if c.startswith(f"{name}.")}
        binary = all(set(column) <= {*_HOT, *_COLD} for column in classes.values())
        if len(classes) > 1 and binary and not {name, "label", "labels"} & cells.keys():
            votes = [
                [[label for label, bit in zip(classes, bits, strict=True) if bit in _HOT]]
                if any(bits)
                else []
                for bits in zip(*classes.values(), strict=True)
            ]
            return _with_votes(table, {name: votes})
    return None


def _is_final(answer: Mapping[str, Any]) -> bool:
    statuses = {name_key(str(answer.get(key))) for key in ("status", "last_action")}
    reviews = sorted(_objects(answer.get("reviews")), key=lambda one: str(one.get("created_at")))
    is_rejected = bool(reviews) and reviews[-1].get("accepted") is False
    return not (statuses & _NOT_FINAL or answer.get("was_cancelled") or is_rejected)


def _objects(value: object) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _as_classes(value: object) -> list[str]:
    """One answer's classes. A path through a taxonomy is one class."""
    paths: Iterable[Any] = value if isinstance(value, list) else [value]
    names = ("/".join(map(cell_text, x)) if isinstance(x, list) else cell_text(x) for x in paths)
    return sorted(filter(None, names))


def _with_votes(table: Table, votes: Mapping[str, _Votes]) -> Table:
    """A row's cell lists its classes if all of its answers agree, and is otherwise empty."""
    columns, notes = dict[str, list[str]](), []
    for name, rows in votes.items():
        opinions = [len({frozenset(map(name_key, vote)) for vote in row}) for row in rows]
        columns[name] = [
            cell_text(row[0]) if count == 1 else ""
            for row, count in zip(rows, opinions, strict=True)
        ]
        if disputed := sum(count > 1 for count in opinions):
            notes.append(
                f"{table.origin}: annotators disagree on {disputed:,} text(s) in {name!r}, which "
                "have no label unless one answer is marked as ground truth."
            )
    read = table.with_columns(columns)
    return replace(read, label_columns=tuple(columns), notes=(*table.notes, *notes))
