"""Token attributions for a few texts."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import DEFAULT_CAP, AuditOptions, Explainer, Method, PathLike
from cuetrace.core.types import NUMBER_LABELS, Floats, Input
from cuetrace.data.labels.matching import model_label_number
from cuetrace.data.text import tokens
from cuetrace.explain.occlusion import occlude
from cuetrace.models.internals.attribution import attribute_rows, is_blind_to_scale
from cuetrace.models.model import BLIND_TO_SCALE, Model, open_target
from cuetrace.models.transformers.classifier import Classifier


@dataclass(frozen=True)
class Attribution:
    tokens: list[str]
    scores: Floats
    """Raw and signed, one per token."""
    completeness_error: float | None
    """For integrated gradients: the scores' sum minus the logit's rise from the baseline."""
    label: str = ""
    """The label that is explained."""


def attribute(
    model: Any,
    tokenizer: Any = None,
    texts: Sequence[str] | None = None,
    labels: Sequence[int | str] | None = None,
    pairs: Sequence[str] | None = None,
    method: Method | Literal["occlusion"] | Explainer | None = None,
    *,
    ig_steps: int | None = None,
    max_length: int | None = None,
    device: str | None = None,
    classes: Sequence[str] | None = None,
    multi_label: bool = False,
    api: str | None = None,
    served_model: str | None = None,
    prompt: PathLike | None = None,
) -> list[Attribution]:
    """Explain each text's logit for its label. The model is left as it was.

    Args:
        model: Any one model that `audit` takes.
        tokenizer: Its tokenizer, if it is a transformer in memory.
        texts: The texts.
        labels: For each text, a label of the model, by name or by number. By default the one
            that the model scores highest.
        pairs: For each text, the second text of its pair.
        method: `"grad_x_input"`, `"grad_l2"`, `"integrated_gradients"`, `"occlusion"`, or a
            function as `audit` takes it. By default the first, or occlusion for a model with no
            gradients.
        ig_steps: A fixed number of steps for integrated gradients, placed as Captum places them.
            By default about 25 are placed where each text needs them.
        max_length: The number of tokens to cut at.
        device: Such as `"cpu"`. By default a model in memory stays where it is.
        classes: The names of the model's outputs, in their order.
        multi_label: Whether a text may have several labels, if the model does not say.
        api: For a URL, as in `audit`. So are `served_model` and `prompt`.
    """
    settings = AuditOptions.checked(
        method=None if method == "occlusion" else method,
        ig_steps=ig_steps,
        max_length=max_length,
        tokenizer=tokenizer,
        device=device,
        classes=classes,
        multi_label=multi_label,
        api=api,
        served_model=served_model,
        prompt=prompt,
    )
    if not (inputs := _inputs(texts, labels, pairs)):
        return []
    with open_target(model, settings) as target:
        last = target.last
        last.multi_label = multi_label or last.multi_label
        if "answers" not in last.abilities:
            raise InputError(f"{last.name} has no trained head, and so no answers to explain.")
        if last.labels == NUMBER_LABELS:
            if labels is not None or method == "occlusion" or not isinstance(last, Classifier):
                raise InputError(
                    f"{last.name} gives a score, which is explained by a transformer's gradients "
                    "alone. Pass the transformer, with no labels and no occlusion."
                )
            labels = [NUMBER_LABELS[1]] * len(inputs)
        if isinstance(last, Classifier) and method != "occlusion":
            answers = last.scores(inputs).argmax(axis=1) if labels is None else labels
            return _by_gradients(last, inputs, _numbers(answers, last), settings)
        if method not in (None, "occlusion"):
            raise InputError(f'{last.name} gives no gradients. Pass method="occlusion".')
        if last.is_remote:
            last.expect_fields(("text", "pair")[: len(inputs[0])])
            _tell_calls(inputs)
        return _by_occlusion(last, inputs, labels)


def _by_gradients(
    classifier: Classifier,
    inputs: list[Input],
    numbers: list[int],
    settings: AuditOptions,
) -> list[Attribution]:
    targets = np.eye(len(classifier.labels), dtype=bool)[numbers]
    if settings.method == "grad_x_input" and is_blind_to_scale(classifier):
        warnings.warn(f"{BLIND_TO_SCALE} Use another method.", stacklevel=3)
    rows = attribute_rows(classifier, inputs, targets, settings.method, settings.ig_steps)
    spell = classifier.encoder.tokenizer.convert_ids_to_tokens
    spellings = [
        spell(encoded.features["input_ids"]) for encoded in classifier.encoder.encode(inputs)
    ]
    return [
        Attribution(spelt, row.scores, row.completeness_error, classifier.labels[number])
        for spelt, row, number in zip(spellings, rows, numbers, strict=True)
    ]


def _by_occlusion(
    model: Model, inputs: list[Input], labels: Sequence[Any] | None
) -> list[Attribution]:
    answers = model.scores(inputs).argmax(axis=1)  # a function shows its labels by answering
    numbers = _numbers(answers if labels is None else labels, model)
    model.picks_label = False  # a tuned threshold would flatten the probabilities near it
    return [
        Attribution(*occlude(model, item, number), None, model.labels[number])
        for item, number in zip(inputs, numbers, strict=True)
    ]


def _tell_calls(inputs: list[Input]) -> None:
    calls = sum(2 + sum(len({*tokens(text)}) for text in item) for item in inputs)
    if calls > DEFAULT_CAP:
        raise InputError(
            f"These texts take {calls:,} calls, and at most {DEFAULT_CAP:,} go to a server at "
            "once. Pass fewer texts."
        )
    Reporter().say(f"calls: {calls:,} texts will be sent to the server.")


def _numbers(labels: Iterable[Any], model: Model) -> list[int]:
    plain = [label.item() if hasattr(label, "item") else label for label in labels]
    return [model_label_number(label, model.labels) for label in plain]


def _inputs(
    texts: Sequence[str] | None, labels: Sequence[Any] | None, pairs: Sequence[str] | None
) -> list[Input]:
    if texts is None:
        raise InputError("The second argument is a tokenizer. Pass the texts as texts=[...].")
    columns = [texts] if pairs is None else [texts, pairs]
    given = columns if labels is None else [*columns, labels]
    if any(isinstance(one, str) or not hasattr(one, "__len__") for one in given):
        raise InputError("texts, labels and pairs are lists, even for one text.")
    if len({len(one) for one in given}) > 1:
        sizes = " and ".join(str(len(one)) for one in given)
        raise InputError(
            f"texts, pairs and labels must be equally long, and they have {sizes} items."
        )
    inputs = list(zip(*columns, strict=True))
    for index, item in enumerate(inputs):
        if not all(isinstance(text, str) and text.strip() for text in item):
            raise InputError(f"The text at index {index} is empty or not a string. Leave it out.")
    return inputs
