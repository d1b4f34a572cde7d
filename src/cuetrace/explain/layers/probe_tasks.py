"""The rows that probes are fitted and tested on, fixed before any model sees them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cuetrace.core.digest import digest, rng_for
from cuetrace.core.pairs import mirrored
from cuetrace.core.settings import AuditSettings
from cuetrace.core.types import Input, Ints, Labelled
from cuetrace.data.contrast import Question, contrast_pair
from cuetrace.measures.splits import Split, balanced_sample, group_split, random_split

LEAST_LABEL_ROWS = 8
_LEAST_GROUPS = 4
_PUBLISHED_SIDE = 500


@dataclass(frozen=True)
class Misled:
    """Some of a task's rows, with a cue added that points away from their label."""

    cue: str
    rows: Ints
    inputs: list[Input]


@dataclass(frozen=True)
class ProbeTask:
    dataset: str
    rows: Ints
    """Of the dataset's scored rows."""
    labels: Ints
    sides: tuple[list[Input], ...]
    """The inputs as they are, or the "no" and the "yes" side of their contrast pairs."""
    answer_of: Ints
    """Each class's label in this task, or -1."""
    splits: list[Split]
    group_column: str | None = None
    groups: Ints | None = None
    group_splits: list[Split] = field(default_factory=list)
    misled: Sequence[Misled] = ()

    @property
    def is_contrast(self) -> bool:
        return len(self.sides) == 2

    @property
    def inputs(self) -> list[Input]:
        return [item for part in (*self.sides, *(m.inputs for m in self.misled)) for item in part]

    @property
    def fingerprint(self) -> str:
        splits = [rows.tolist() for split in self.splits + self.group_splits for rows in split]
        misled = [(one.cue, one.rows.tolist()) for one in self.misled]
        return digest(self.inputs, self.labels.tolist(), splits, misled)


def label_task(
    name: str, data: Labelled, groups: Mapping[str, Sequence[str]], settings: AuditSettings
) -> ProbeTask | None:
    """Probe the label itself, on plain states."""
    answer_of = np.arange(data.classes.max() + 1)
    return _task(name, data, answer_of, groups, settings, lambda inputs: (inputs,))


def pair_task(
    name: str, data: Labelled, groups: Mapping[str, Sequence[str]], settings: AuditSettings
) -> ProbeTask | None:
    """Is this answer the chosen one? Each pair is asked once, of either answer by turns."""
    is_asked = np.isin(np.arange(len(data)) % 4, (0, 3))
    asked = Labelled(data.inputs, np.where(is_asked, data.classes, 2))
    return _task(name, asked, np.array([0, 1, -1]), groups, settings, lambda x: (mirrored(x), x))


def contrast_task(
    name: str,
    data: Labelled,
    groups: Mapping[str, Sequence[str]],
    settings: AuditSettings,
    template: str,
    question: Question,
    fits: Callable[[str], bool],
) -> ProbeTask | None:
    def sides(inputs: list[Input]) -> tuple[list[Input], ...]:
        pairs = [contrast_pair(template, item, question.answers, fits) for item in inputs]
        return [(no,) for no, _ in pairs], [(yes,) for _, yes in pairs]

    answer_of = np.array([-1 if answer is None else answer for answer in question.truth])
    return _task(name, data, answer_of, groups, settings, sides)


def _task(
    name: str,
    data: Labelled,
    answer_of: Ints,
    groups: Mapping[str, Sequence[str]],
    settings: AuditSettings,
    sides: Callable[[list[Input]], tuple[list[Input], ...]],
) -> ProbeTask | None:
    """None if fewer than two labels have enough rows."""
    labels = answer_of[data.classes]
    sizes = np.bincount(labels + 1)[1:]
    # With many labels, the commonest ones get enough rows each.
    commonest = np.argsort(-sizes, kind="stable")[: settings.probed_rows // LEAST_LABEL_ROWS]
    usable = commonest[sizes[commonest] >= LEAST_LABEL_ROWS]
    if len(usable) < 2:
        return None
    rows = np.flatnonzero(np.isin(labels, usable))
    size = settings.probed_rows
    if len(usable) == 2:  # an unsupervised probe would find the imbalance before the truth
        size = min(size, 2 * int(sizes[usable].min()))
    rows = rows[balanced_sample(labels[rows], size, rng_for("layer rows"))]
    labels, rng = labels[rows], rng_for("layer splits", settings.seed)
    most = _PUBLISHED_SIDE if settings.protocol == "published" else None
    splits = [random_split(labels, most, rng) for _ in range(settings.repeats)]
    column, codes = _finest_groups(
        {c: [cells[i] for i in rows.tolist()] for c, cells in groups.items()}
    )
    held_out = [] if codes is None else [group_split(labels, codes, rng) for _ in splits]
    held_out = [s for s in held_out if all(len(set(labels[side])) > 1 for side in s)]
    made = sides(data.take(rows).inputs)
    return ProbeTask(name, rows, labels, made, answer_of, splits, column, codes, held_out)


def _finest_groups(groups: Mapping[str, Sequence[str]]) -> tuple[str | None, Ints | None]:
    column = max(groups, key=lambda name: len(set(groups[name])), default=None)
    if column is None or len(set(groups[column])) < _LEAST_GROUPS:
        return None, None
    return column, np.unique(groups[column], return_inverse=True)[1]
