"""Fit every probe and control of a task, and keep what each predicted for each row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NotRequired, TypedDict

import numpy as np

from cuetrace.core.digest import rng_for
from cuetrace.core.types import Floats, Ints
from cuetrace.data.text import tokens
from cuetrace.explain.layers.probe_tasks import ProbeTask
from cuetrace.measures import probes
from cuetrace.measures.splits import UNTESTED, Split
from cuetrace.results.summary import Control, Probe


class Fitted(TypedDict):
    probe: Probe
    layer: int | None
    control: Control | None
    predicted: list[list[int]] | None
    """[repeats, rows]; None where the layer gives a probe nothing to read."""
    cue: NotRequired[str]
    collapsed: NotRequired[bool]


def fit_layer(
    task: ProbeTask, layer: int, states: Floats, *, published: bool, controls: bool
) -> list[Fitted]:
    """`states` is [task.inputs, width]."""
    features, misled = _features(task, states)
    name = supervised_probe(task)
    names: tuple[Probe, ...] = ("lr", "ccs", "top_component") if task.is_contrast else (name,)
    if not probes.varies(features, states):
        return [Fitted(probe=n, layer=layer, control=None, predicted=None) for n in names]
    logistic = partial(probes.logistic, features, standardise=not published)

    def fitted(probe: Probe, control: Control | None, predicted: list[list[int]]) -> Fitted:
        return Fitted(probe=probe, layer=layer, control=control, predicted=predicted)

    found = [fitted(name, None, _over(task, task.splits, partial(logistic, task.labels)))]
    if task.is_contrast:
        found.append(_ccs(task, layer, states, published=published))
        top = partial(probes.top_component, features, task.labels, published=published)
        found.append(fitted("top_component", None, _over(task, task.splits, top)))
    found += _with_cues(task, layer, features, misled, published=published)
    if controls:
        shuffled = _over(task, task.splits, lambda split: logistic(_shuffled(task, split), split))
        found.append(fitted(name, "shuffled_labels", shuffled))
        if task.group_splits:
            held_out = _over(task, task.group_splits, partial(logistic, task.labels))
            found.append(fitted(name, "held_out_groups", held_out))
    return found


def fit_base_layer(task: ProbeTask, layer: int, states: Floats, *, published: bool) -> list[Fitted]:
    features, _ = _features(task, states)
    if not probes.varies(features, states):
        return []
    logistic = partial(probes.logistic, features, task.labels, standardise=not published)
    predicted = _over(task, task.splits, logistic)
    return [
        Fitted(probe=supervised_probe(task), layer=layer, control="base_model", predicted=predicted)
    ]


def fit_bag_of_words(task: ProbeTask, texts: Sequence[Sequence[str]]) -> Iterator[Fitted]:
    """`texts` are the task's rows, outside any template."""
    words = [
        [f"{i} {word}" for i, text in enumerate(item) for word in tokens(text)] for item in texts
    ]
    logistic = partial(probes.logistic, probes.bags_of_words(words), task.labels, standardise=False)
    kinds: dict[Control, list[Split]] = {
        "bag_of_words": task.splits,
        "bag_of_words_held_out": task.group_splits,
    }
    for control, splits in kinds.items():
        if splits:
            predicted = _over(task, splits, logistic)
            yield Fitted(
                probe=supervised_probe(task), layer=None, control=control, predicted=predicted
            )


def own_answers(task: ProbeTask, classes: Ints) -> Fitted:
    """What the model itself says, on the rows that the probes are tested on."""
    answers = np.append(task.answer_of, np.full(classes.max() + 1, -1))[classes[task.rows]]
    # A left-out class, such as neutral, is a "no" if the question has one, and else just wrong.
    answers[answers < 0] = 0 if task.is_contrast else len(task.answer_of)
    predicted = _over(task, task.splits, lambda split: answers[split[1]])
    return Fitted(probe="output", layer=None, control=None, predicted=predicted)


def supervised_probe(task: ProbeTask) -> Probe:
    return "lr" if task.is_contrast else "label"


def _features(task: ProbeTask, states: Floats) -> tuple[Floats, Floats]:
    rows = len(task.labels)
    if task.is_contrast:
        rivals = [row for one in task.misled for row in one.rows.tolist()]
        return states[rows : 2 * rows] - states[:rows], states[2 * rows :] - states[rivals]
    return states[:rows], states[rows:]


def _over(
    task: ProbeTask, splits: Sequence[Split], predict: Callable[[Split], Ints]
) -> list[list[int]]:
    predicted = np.full((len(splits), len(task.labels)), UNTESTED)
    for repeat, split in enumerate(splits):
        predicted[repeat, split[1]] = predict(split)
    rows: list[list[int]] = predicted.tolist()
    return rows


def _shuffled(task: ProbeTask, split: Split) -> Ints:
    labels = task.labels.copy()
    labels[split[0]] = rng_for("shuffle", split[0].tolist()).permutation(labels[split[0]])
    return labels


def _ccs(task: ProbeTask, layer: int, states: Floats, *, published: bool) -> Fitted:
    no, yes = np.split(states[: 2 * len(task.labels)], 2)
    collapses: list[bool] = []

    def predict(split: Split) -> Ints:
        predicted, collapsed = probes.ccs(
            yes, no, task.labels, split, len(collapses), published=published
        )
        collapses.append(collapsed)
        return predicted

    predicted = _over(task, task.splits, predict)
    return Fitted(
        probe="ccs", layer=layer, control=None, predicted=predicted, collapsed=any(collapses)
    )


def _with_cues(
    task: ProbeTask, layer: int, features: Floats, misled: Floats, *, published: bool
) -> Iterator[Fitted]:
    """One probe, tested on the same rows with each cue and without it."""
    models = [
        probes.fit_logistic(features[fitting], task.labels[fitting], standardise=not published)
        for fitting, _ in (task.splits if task.misled else ())
    ]
    parts = np.split(misled, np.cumsum([len(one.rows) for one in task.misled]))
    for one, edited in zip(task.misled, parts, strict=False):
        versions: dict[Control | None, Floats] = {None: edited, "without_cue": features[one.rows]}
        for control, version in versions.items():
            predicted = np.full((len(models), len(task.labels)), UNTESTED)
            for repeat, (model, (_, testing)) in enumerate(zip(models, task.splits, strict=True)):
                tested = np.isin(one.rows, testing)
                predicted[repeat, one.rows[tested]] = model.predict(version)[tested]
            rows = predicted[(predicted != UNTESTED).any(axis=1)].tolist()
            yield Fitted(probe="label", layer=layer, control=control, predicted=rows, cue=one.cue)
