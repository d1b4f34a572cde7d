"""Hold a device's measurements against the CPU's, on models that are made on the spot."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from cuetrace.core.digest import rng_for
from cuetrace.core.settings import AuditOptions, AuditSettings, Method
from cuetrace.core.types import Floats, Input
from cuetrace.cues.forms import word_list
from cuetrace.models.model import Model, PatchCase, open_target

TOLERANCE = 2e-3
"""Of the largest value. Rounding in fp32 stays well under it, and a wrong kernel does not."""

_FAMILIES = ("bert", "llama")
_FEW_ROWS = 8


@dataclass(frozen=True)
class Checked:
    family: str
    measurement: str
    error: float
    speed_up: float

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE  # and so not NaN


def check_device(device: str, *, rows: int = 128, width: int = 384) -> Iterator[Checked]:
    words, rng = word_list("ordinary"), rng_for("device check")
    inputs = [(" ".join(rng.choice(words, rng.integers(6, 40))),) for _ in range(rows)]
    ids = {word: number for number, word in enumerate(dict.fromkeys(["[PAD]", "[UNK]", *words]))}
    backend = Tokenizer(models.WordLevel(ids, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]"
    )
    for family in _FAMILIES:
        model = _random_model(family, len(ids), width)
        with (
            open_target(model, AuditOptions(tokenizer=tokenizer, device="cpu")) as plain,
            open_target(
                copy.deepcopy(model), AuditOptions(tokenizer=tokenizer, device=device)
            ) as other,
        ):
            for name, measure in _measurements(inputs).items():
                measure(other.last)  # the first call loads kernels
                (wanted, slow), (found, fast) = (_timed(measure, x.last) for x in (plain, other))
                error = np.abs(found - wanted).max() / np.abs(wanted).max()
                yield Checked(family, name, float(error), slow / fast)


def _random_model(family: str, words: int, width: int) -> Any:
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": 4}
    config = AutoConfig.for_model(
        family, vocab_size=words, num_hidden_layers=3, pad_token_id=0, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForSequenceClassification.from_config(config)
        torch.nn.init.normal_(model.get_input_embeddings().weight, std=0.02)  # padding too
    return model.eval()


def _measurements(inputs: Sequence[Input]) -> dict[str, Callable[[Model], Floats]]:
    first, second = np.eye(2, dtype=bool)
    cases = [
        PatchCase(item, 0, [(0, 1)], inputs[0][0], first, second) for item in inputs[-_FEW_ROWS:]
    ]

    def explain(method: Method, model: Model) -> Floats:
        some = inputs[:_FEW_ROWS] if method == "integrated_gradients" else inputs
        settings = AuditSettings(method=method, ig_steps=16)
        found = model.explain(some, np.tile(first, (len(some), 1)), settings)
        return np.concatenate([row.scores for row in found])

    return {
        "logits": lambda model: model.logits(inputs),
        **{method: partial(explain, method) for method in get_args(Method)},
        "hidden states": lambda model: model.state_reader().read(inputs, "mean"),
        "patching": lambda model: np.asarray(model.patch(cases)),
    }


def _timed(measure: Callable[[Model], Floats], model: Model) -> tuple[Floats, float]:
    start = time.perf_counter()
    return measure(model), time.perf_counter() - start
