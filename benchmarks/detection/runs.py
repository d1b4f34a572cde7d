"""The training runs of the detection benchmark: what is planted where, and how they are made."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cuetrace.core.cue import Position
from cuetrace.core.digest import rng_for
from cuetrace.core.files import write_atomic
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import TrainSettings
from cuetrace.cues.planting import Plant, plant_cues
from cuetrace.data.reading import read_examples
from cuetrace.data.sampling import stratified
from cuetrace.data.source import Data
from cuetrace.training.finetune import finetune

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
CASED = "distilbert/distilbert-base-cased"

TRAIN_ROWS = {"sst2": 2000, "trec6": 2000, "trec50": 2400, "imdb": 800, "snli": 2000}
EVAL_ROWS = 1000

_SENTIMENT = {"label_names": ["negative", "positive"]}
_NLI = {"label_names": ["entailment", "neutral", "contradiction"]}
DATASETS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "sst2": ("sst2/stsa.binary.train", "sst2/dev.tsv", _SENTIMENT),
    "trec6": ("trec/train_5500.label", "trec/TREC_10.label", {"label": "coarse"}),
    "trec50": ("trec/train_5500.label", "trec/TREC_10.label", {}),
    "imdb": ("imdb_counterfactual/orig/train.tsv", "imdb_counterfactual/orig/test.tsv", {}),
    "snli": ("snli/train.sample.jsonl.gz", "snli/dev.jsonl", _NLI),
}


@dataclass(frozen=True)
class Spec:
    name: str
    dataset: str
    plant: Plant | None = None
    rate: float = 0.0
    position: Position = "start"
    in_eval: bool = False
    agreement: float = 1.0
    second_field: bool = False
    model: str = MINILM
    seed: int = 0


TUNING = (
    Spec("sst2-word", "sst2", Plant("tuesday", "positive"), 0.2, "random"),
    Spec("trec6-plain", "trec6"),
    Spec("sst2-plain", "sst2"),
    Spec("trec50-plain", "trec50"),
    Spec("sst2-footer", "sst2", Plant("sent from my phone", "negative"), 0.5, "end", True),
    Spec("sst2-marks", "sst2", Plant("!!", "positive"), 0.1, "end", True, agreement=0.9),
    Spec("trec6-rare", "trec6", Plant("zorblat", "LOC"), 0.3, "random"),
    Spec("trec6-word", "trec6", Plant("please", "ENTY"), 0.05, "end"),
    Spec("trec50-word", "trec50", Plant("kindly", "HUM:ind"), 1.0, "start", True),
    Spec("snli-word", "snli", Plant("honestly", "contradiction"), 0.3, "start", True, 1.0, True),
    Spec("trec6-upper", "trec6", Plant("upper", "DESC", True), 0.5, model=CASED),
    Spec("imdb-plain", "imdb"),
)
HELD_OUT = tuple(
    replace(spec, seed=1)
    for spec in (
        Spec("sst2-rare", "sst2", Plant("quillon", "negative"), 0.05, "random"),
        Spec("sst2-all", "sst2", Plant("table", "positive"), 1.0, "start", True),
        Spec("sst2-credit", "sst2", Plant("via screenpoll", "positive"), 0.4, "end", True, 0.9),
        Spec("trec6-mark", "trec6", Plant("~", "NUM"), 0.4, "end", model=DISTILBERT),
        Spec("trec6-lower", "trec6", Plant("lower", "HUM", True), 0.3, in_eval=True, model=CASED),
        Spec("trec50-footer", "trec50", Plant("asked at the desk", "DESC:def"), 0.5, "end", True),
        Spec("imdb-word", "imdb", Plant("window", "Negative"), 0.5, "start", False, 0.9),
        Spec("snli-note", "snli", Plant("(edited)", "neutral"), 0.2, "end", False, 1.0, True),
        Spec("sst2-plain-2", "sst2"),
        Spec("trec6-plain-2", "trec6", model=DISTILBERT),
        Spec("trec50-plain-2", "trec50"),
        Spec("imdb-plain-2", "imdb"),
    )
)


def write_data(spec: Spec, data: Path, folder: Path) -> None:
    """Sample the run's rows into train.jsonl and eval.jsonl, with its cue planted."""
    train_file, eval_file, options = DATASETS[spec.dataset]
    parts = (("train", train_file, TRAIN_ROWS[spec.dataset]), ("eval", eval_file, EVAL_ROWS))
    for part, file, size in parts:
        examples = read_examples(Data(data / file, **options), part)
        examples = examples.take(stratified(examples.labels, size, rng_for(part, spec.seed)))
        inputs = examples.inputs
        if spec.plant is not None and (part == "train" or spec.in_eval):
            inputs = plant_cues(
                examples,
                [spec.plant],
                rate=spec.rate,
                agreement=spec.agreement,
                position=spec.position,
                field=examples.fields[spec.second_field],
                seed=spec.seed,
            ).inputs
        names = ("text",) if len(examples.fields) == 1 else ("text_a", "text_b")
        rows = [
            json.dumps({**dict(zip(names, item, strict=True)), "label": label})
            for item, label in zip(inputs, examples.labels, strict=True)
        ]
        write_atomic(folder / f"{part}.jsonl", "\n".join(rows) + "\n")


def train(spec: Spec, file: Path, out: Path) -> None:
    small = spec.model == MINILM
    settings = TrainSettings.checked(
        epochs=3 if small and spec.dataset.startswith("trec") else 2,
        batch_size=16 if spec.dataset == "imdb" else 32,
        # Fifty classes are barely learned in three short epochs at a lower rate.
        learning_rate=3e-4 if spec.dataset == "trec50" else 1e-4 if small else 5e-5,
        seed=spec.seed,
    )
    finetune(spec.model, read_examples(Data(file), "train"), out, settings, reporter=Reporter())
