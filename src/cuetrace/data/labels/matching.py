"""Match a file's labels to a model's, and stop rather than score them in the wrong order."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from cuetrace.core.classes import Classes
from cuetrace.core.errors import InputError, listed
from cuetrace.core.types import Examples, Ints
from cuetrace.data.labels.cells import is_generic, label_key, names_by_key
from cuetrace.data.labels.maps import write_label_map
from cuetrace.data.labels.marks import are_numbers

LabelMap = dict[str, tuple[int, ...]]
"""Each file label's model labels, by number."""

TopLabels = Callable[[], tuple[Sequence[str], Ints]]
"""Gives some rows' file labels, and the model's top label for each."""

_RELIABLE_Z = 3.0
_FAR_BETTER = 0.15


@dataclass(frozen=True)
class Match:
    to_model: LabelMap
    inferred: bool = False
    by_number: bool = False


def match_labels(
    examples: Examples,
    model_labels: Sequence[str],
    asked: Mapping[Any, Any] | None,
    evidence: TopLabels | None,
    inherited: LabelMap | None = None,
) -> Match:
    """Match as asked, else by name, else by number, else in the only order that fits.

    Without `evidence`, as for a set on which the model is expected to fail, no order is checked
    or inferred. `inherited` is another file's map, which unlike `asked` still gets checked.
    """
    labels = _in_natural_order(set(examples.labels))
    mapped = _as_asked(examples, labels, model_labels, asked or {})
    elsewhere = {label_key(name): numbers for name, numbers in (inherited or {}).items()}
    settled = {x: elsewhere[label_key(x)] for x in labels if label_key(x) in elsewhere} | mapped
    found = known = _by_name(examples, labels, model_labels) | settled
    by_number = len(found) < len(labels)
    if by_number:
        found = _by_number(examples, labels, model_labels) | settled
    if len(found) == len(labels):
        found = {label: found[label] for label in labels}
        # A map of some labels does not vouch for those that were left to their numbers.
        unmapped = found.keys() - mapped.keys()
        if evidence is not None and unmapped and (not mapped or by_number or are_numbers(unmapped)):
            _refuse_wrong_order(examples, found, model_labels, evidence)
        return Match(found, by_number=by_number)
    fitting = None
    if evidence is not None and not settled and len(labels) <= len(model_labels):
        fitting = _only_fitting_order(labels, len(model_labels), evidence)
    if fitting is not None and is_generic(model_labels):
        return Match(fitting, inferred=True)
    hint = f"; the predictions suggest {spell(fitting, model_labels)}" if fitting else ""
    raise InputError(
        f"{examples.origin}: cannot match the labels {listed(x for x in labels if x not in known)} "
        f"in column {examples.label_column!r} to the model's {listed(model_labels)}. Pass "
        f"--label-map FILE_LABEL=MODEL_LABEL,...{hint}."
    )


def labels_without_model(examples: Examples, asked: Mapping[Any, Any] | None) -> list[str]:
    """The classes of a dataset: as numbered, else alphabetical. A map gives them their names."""
    present = set(examples.labels)
    order = [name for name in examples.label_names if name in present]
    order += _in_natural_order(present - set(order))
    renamed = {label_key(old): new for old, new in (asked or {}).items()}
    names = [renamed.get(label_key(label), label) for label in order]
    flat = (one for name in names for one in (name if isinstance(name, list | tuple) else [name]))
    return list(dict.fromkeys(map(str, flat)))


def spell(to_model: LabelMap, model_labels: Sequence[str]) -> str:
    """A map as --label-map takes it, quoted for a shell."""
    named = {name: [model_labels[i] for i in numbers] for name, numbers in to_model.items()}
    return shlex.quote(write_label_map(named))


def shared_classes(maps: Sequence[LabelMap], model_labels: Sequence[str]) -> list[Classes]:
    """One set of classes for several datasets. Model labels that any file lumps are one class."""
    lumped = np.eye(len(model_labels), dtype=bool)
    for members in (members for to_model in maps for members in to_model.values()):
        lumped[members[0], members] = True
    count, of_model = connected_components(lumped, directed=False)
    names = []
    for index in range(count):
        in_model = [model_labels[i] for i in np.flatnonzero(of_model == index).tolist()]
        in_files = [
            [n for n, m in to_model.items() if of_model[m[0]] == index] for to_model in maps
        ]
        # Prefer words to numbers, and one name to several.
        choices = [x for x in ([] if is_generic(model_labels) else in_model, *in_files) if x]
        fallback = [str(np.flatnonzero(of_model == index)[0])]
        best = min(choices, key=lambda x: (x[0].isdecimal(), len(x)), default=fallback)
        names.append("/".join(best))
    if len(set(names)) < count:
        names = [f"{name} ({index})" for index, name in enumerate(names)]
    of_files = ({n: int(of_model[m[0]]) for n, m in to_model.items()} for to_model in maps)
    return [Classes(tuple(names), tuple(of_model.tolist()), of_file) for of_file in of_files]


def _in_natural_order(labels: set[str]) -> list[str]:
    return sorted(labels, key=int) if are_numbers(labels) else sorted(labels, key=str.casefold)


def model_label_number(name: object, model_labels: Sequence[str]) -> int:
    """An int is a label's number from 0. A string is its name, or failing that its number."""
    if type(name) is int and 0 <= name < len(model_labels):
        return name
    known = {str(i): i for i in range(len(model_labels))}
    known |= {label_key(label): i for i, label in enumerate(model_labels)}
    if label_key(name) not in known:
        raise InputError(
            f"The model has no label {str(name)!r}. Use one of {listed(model_labels)}, or its "
            "number from 0."
        )
    return known[label_key(name)]


def _as_asked(
    examples: Examples, labels: list[str], model_labels: Sequence[str], asked: Mapping[Any, Any]
) -> LabelMap:
    keys = {label_key(name) for name in asked}
    spellings = {label_key(label): label for label in labels}
    spellings |= names_by_key(examples.label_names, keys)
    targets = {
        label: list(value) if isinstance(value, list | tuple | set) else [value]
        for name, value in asked.items()
        if (label := spellings.get(label_key(name), "")) in labels
    }
    # {"bad": -1, "fair": 0, "good": 1} gives the model's labels by name, and not by place.
    values = [x for value in asked.values() for x in np.array(value, dtype=object).ravel()]
    are_names = any(type(x) is int and not 0 <= x < len(model_labels) for x in values)
    return {
        label: tuple(model_label_number(str(x) if are_names else x, model_labels) for x in names)
        for label, names in targets.items()
    }


def _by_name(examples: Examples, labels: list[str], model_labels: Sequence[str]) -> LabelMap:
    names = examples.label_names
    if is_generic(model_labels) and len(names) == len(model_labels) and {*names} != {*model_labels}:
        return {}  # the class named "1" need not be the model's number 1
    numbers = {label_key(name): index for index, name in enumerate(model_labels)}
    opposites = {_negated(key): index for key, index in numbers.items() if _negated(key)}
    keys = {label_key(label) for label in labels}
    is_yes_or_no = len(numbers) == 2 and len(opposites) == 1
    found: LabelMap = {}
    for label in labels:
        key, negated = label_key(label), _negated(label_key(label))
        if key in numbers:
            found[label] = (numbers[key],)
        elif negated in numbers and keys <= {key, negated}:  # non-entailment is all the rest
            found[label] = tuple(i for i in numbers.values() if i != numbers[negated])
        elif is_yes_or_no and opposites.keys() <= numbers.keys() & keys:
            found[label] = tuple(opposites.values())  # and neutral is non-entailment
    return found


def _negated(key: str) -> str:
    match = re.fullmatch(r"no[nt]_(.+)", key)
    return match[1] if match else ""


def _by_number(examples: Examples, labels: list[str], model_labels: Sequence[str]) -> LabelMap:
    order = [str(index) for index in range(len(model_labels))]
    if len(examples.label_names) == len(model_labels):
        order = list(examples.label_names)
    return {label: (order.index(label),) for label in labels if label in order}


class _Confusion:
    """Counts of file label by predicted model label."""

    def __init__(self, labels: list[str], width: int, evidence: TopLabels) -> None:
        gold, predicted = evidence()
        self.labels, self.counts = labels, np.zeros((len(labels), width))
        rows = {label: row for row, label in enumerate(labels)}
        for label, column in zip(gold, predicted, strict=True):
            self.counts[rows[label], column] += 1

    def best(self, banned: tuple[int, int] | None = None) -> LabelMap:
        counts = self.counts.copy()
        if banned is not None:
            counts[banned] = -counts.sum() - 1
        _, columns = linear_sum_assignment(counts, maximize=True)
        return {label: (int(c),) for label, c in zip(self.labels, columns, strict=True)}

    def lead(self, first: LabelMap, second: LabelMap) -> tuple[float, float]:
        """How much more often the first map is right, and a sign test's z for that."""
        sign = np.zeros_like(self.counts)
        for row, label in enumerate(self.labels):
            sign[row, first[label]] += 1
            sign[row, second[label]] -= 1
        net, discordant = (sign * self.counts).sum(), (np.abs(sign) * self.counts).sum()
        return float(net / self.counts.sum()), float(net / np.sqrt(max(discordant, 1)))

    def balanced_accuracy(self, to_model: LabelMap) -> float:
        rows = zip(self.counts, (list(to_model[name]) for name in self.labels), strict=True)
        return float(np.mean([row[right].sum() / row.sum() for row, right in rows if row.any()]))


def _refuse_wrong_order(
    examples: Examples, found: LabelMap, model_labels: Sequence[str], evidence: TopLabels
) -> None:
    if not 2 <= len(found) <= len(model_labels):
        return
    confusion = _Confusion(list(found), len(model_labels), evidence)
    if not confusion.counts.any():  # the model abstained on them all
        return
    best = confusion.best()
    # Balanced, so that a model which always gives the rarer class is not taken for a swap.
    now, could = confusion.balanced_accuracy(found), confusion.balanced_accuracy(best)
    if could - now >= _FAR_BETTER and confusion.lead(best, found)[1] >= _RELIABLE_Z:
        raise InputError(
            f"{examples.origin}: the labels seem to be in another order than the model's. "
            f"Balanced accuracy is {now:.0%} as they stand and {could:.0%} with --label-map "
            f"{spell(best, model_labels)}. Pass that, or confirm the present order with "
            f"--label-map {spell(found, model_labels)}."
        )


def _only_fitting_order(labels: list[str], width: int, evidence: TopLabels) -> LabelMap | None:
    if len(labels) < 2:
        return None
    confusion = _Confusion(labels, width, evidence)
    if not confusion.counts.any():
        return None
    best = confusion.best()
    rivals = (confusion.best((row, best[label][0])) for row, label in enumerate(labels))
    beats_chance = confusion.balanced_accuracy(best) >= 1 / len(labels) + _FAR_BETTER / 2
    if beats_chance and all(confusion.lead(best, rival)[1] >= _RELIABLE_Z for rival in rivals):
        return best
    return None
