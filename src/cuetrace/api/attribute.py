"""Token attributions for a few texts."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuetrace.core.errors import InputError
from cuetrace.core.settings import AuditOptions, Explainer, Method
from cuetrace.core.types import Floats, Input
from cuetrace.data.labels.matching import model_label_number
from cuetrace.models.internals.attribution import BLIND_TO_SCALE, attribute_rows, is_blind_to_scale
from cuetrace.models.model import open_target
from cuetrace.models.transformers.classifier import Classifier


@dataclass(frozen=True)
class Attribution:
    tokens: list[str]
    scores: Floats
    """Raw and signed, one per token."""
    completeness_error: float | None
    """For integrated gradients: the scores' sum minus the logit's rise from the baseline."""


def attribute(
    model: Any,
    tokenizer: Any,
    texts: Sequence[str],
    labels: Sequence[int | str],
    pairs: Sequence[str] | None = None,
    method: Method | Explainer = "grad_x_input",
    *,
    ig_steps: int | None = None,
    max_length: int | None = None,
    device: str | None = None,
) -> list[Attribution]:
    """Explain each text's logit for its label. The model is left as it was.

    Args:
        model: A classifier in memory, or its folder.
        tokenizer: Its tokenizer.
        texts: The texts.
        labels: For each text, a label of the model, by name or by number.
        pairs: For each text, the second text of its pair.
        method: `"grad_x_input"`, `"grad_l2"`, `"integrated_gradients"`, or a function as `audit`
            takes it.
        ig_steps: A fixed number of steps for integrated gradients, placed as Captum places them.
            By default about 25 are placed where each text needs them.
        max_length: The number of tokens to cut at.
        device: Such as `"cpu"`. By default a model in memory stays where it is.
    """
    settings = AuditOptions.checked(
        method=method, ig_steps=ig_steps, max_length=max_length, tokenizer=tokenizer, device=device
    )
    inputs = _inputs(texts, labels, pairs)
    with open_target(model, settings) as target:
        classifier = target.last
        if not isinstance(classifier, Classifier):
            raise InputError(f"{classifier.name} gives no gradients. Pass a transformers model.")
        plain = [label.item() if hasattr(label, "item") else label for label in labels]
        numbers = [model_label_number(label, classifier.labels) for label in plain]
        targets = np.eye(len(classifier.labels), dtype=bool)[numbers]
        if settings.method == "grad_x_input" and is_blind_to_scale(classifier):
            warnings.warn(f"{BLIND_TO_SCALE} Use another method.", stacklevel=2)
        rows = attribute_rows(classifier, inputs, targets, settings.method, settings.ig_steps)
    spell = classifier.encoder.tokenizer.convert_ids_to_tokens
    return [
        Attribution(spell(encoded.features["input_ids"]), row.scores, row.completeness_error)
        for encoded, row in zip(classifier.encoder.encode(inputs), rows, strict=True)
    ]


def _inputs(
    texts: Sequence[str], labels: Sequence[Any], pairs: Sequence[str] | None
) -> list[Input]:
    columns = [texts] if pairs is None else [texts, pairs]
    given = [*columns, labels]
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
