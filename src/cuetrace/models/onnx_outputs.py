"""Find which outputs of an ONNX graph hold its answer, and whether as logits or probabilities."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.special import logit

from cuetrace.core.errors import InputError, listed, needs_extra
from cuetrace.core.types import Floats
from cuetrace.models.answers import following

Scale = Literal["logits", "softmax", "sigmoid"]
Outputs = Mapping[str, Any]
"""Arrays by name, with a row for each text."""

_LEAST_PROBABILITY = 1e-9
_SQUASH = re.compile("Sigmoid|Softmax|Exp$|Classifier")
_LINEAR = re.compile("MatMul|Gemm|Conv|Einsum")


@dataclass(frozen=True)
class Head:
    width: int
    scores: str | None
    scale: Scale
    answers: str | None
    """The output with labels, which a threshold inside the graph may have decided."""

    def logits(self, outputs: Outputs, names: Sequence[str]) -> Floats:
        """[rows, labels]. One score speaks for the second label, and its negative for the first."""
        if self.scores is None:
            shape = len(outputs[str(self.answers)]), max(self.width, 2)
            logits = np.full(shape, float(np.log(_LEAST_PROBABILITY)))
            answers = _label_numbers(outputs[str(self.answers)], names)
            if answers.ndim == 2:
                return np.where(answers > 0, -logits, logits)
            logits[np.arange(len(logits)), answers] = 0
            return logits
        logits = np.asarray(outputs[self.scores], np.float64).reshape(-1, self.width)
        if self.scale != "logits":
            clipped = np.clip(logits, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            logits = np.log(clipped) if self.scale == "softmax" else logit(clipped)
        logits = np.hstack([-logits, logits]) if self.width == 1 else logits
        if self.answers is None:
            return logits
        return following(logits, _label_numbers(outputs[self.answers], names), middle=0)


def find_head(file: Path, outputs: Outputs, labels: int, hidden_size: int | None) -> Head:
    """From the outputs for a few texts. `labels` is how many the config has."""
    tables = {name: x.reshape(len(x), -1) for name, x in outputs.items() if 0 < x.ndim < 3}
    floats = {name: x for name, x in tables.items() if x.dtype.kind == "f"}
    fitting = [name for name, x in floats.items() if x.shape[1] == labels]
    if labels <= 2:
        fitting += [name for name, x in floats.items() if x.shape[1] == 3 - labels]
    fitting = fitting or [name for name, x in floats.items() if x.shape[1] != hidden_size]
    scales = {name: _scale(file, name, floats[name]) for name in fitting}
    # Probabilities are what is served: they may have been calibrated.
    best = [name for name in scales if scales[name] != "logits"] or fitting
    best = [name for name in best if name in ("logits", "probabilities")] or best
    width = floats[best[0]].shape[1] if best else labels
    answers = [n for n, x in tables.items() if n not in floats and x.shape[1] in (1, width)]
    if len(best) > 1 or len(answers) > 1 or not (best or answers):
        raise InputError(
            f"{file} has the outputs {listed(outputs)}, and not just one head that gives a row of "
            "logits, probabilities or labels for each text. Export it for text classification, or "
            "pass a function that runs it."
        )
    scores = best[0] if best else None
    return Head(width, scores, scales.get(str(scores), "logits"), next(iter(answers), None))


def _scale(file: Path, name: str, values: Floats) -> Scale:
    if values.min() < 0 or values.max() > 1:
        return "logits"
    if values.shape[1] > 1 and np.allclose(values.sum(axis=1), 1, atol=2e-3):
        return "softmax"
    return "sigmoid" if _is_squashed(file, name) else "logits"


def _is_squashed(file: Path, name: str) -> bool:
    """Small logits look like probabilities, so follow the graph back to its last layer."""
    with needs_extra("onnx", f"Telling whether {file} gives logits or probabilities"):
        import onnx
    nodes = onnx.load(file, load_external_data=False).graph.node
    makers = {output: node for node in nodes if node.input for output in node.output}
    while (node := makers.get(name)) is not None and not _LINEAR.search(node.op_type):
        if _SQUASH.search(node.op_type):
            return True
        name = next((source for source in node.input if source in makers), "")
    return False


def _label_numbers(answers: Any, names: Sequence[str]) -> Any:
    """Each row's label by its number, or a 0/1 matrix as it is."""
    if answers.size > len(answers):
        return answers
    numbers = {str(number): number for number in range(len(names))} | {"False": 0, "True": 1}
    numbers |= {name: number for number, name in enumerate(names) if answers.dtype.kind in "OU"}
    found = list(map(str, answers.ravel().tolist()))
    if unknown := sorted(set(found) - set(numbers)):
        raise InputError(
            f"The ONNX graph gives the label {listed(unknown[:1])}, and its config has "
            f"{listed(names)}. List every label under id2label in config.json."
        )
    return np.array([numbers[label] for label in found])
