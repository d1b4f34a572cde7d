"""Fine-tune a small model on a corpus with a leak, and audit it with no hint."""

from importlib.resources import files
from pathlib import Path

from cuetrace.api.result import Audit
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import TrainSettings
from cuetrace.data.datasets import EVAL, TRAIN
from cuetrace.data.source import Data
from cuetrace.training.preparing import Recipe
from cuetrace.training.train import train

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_SETTINGS = TrainSettings(epochs=5, batch_size=32, learning_rate=1e-4, max_length=64)


def corpus() -> dict[str, Data]:
    folder = files("cuetrace.studies") / "corpus"
    return {name: Data(Path(str(folder / f"{name}.csv"))) for name in (EVAL, TRAIN)}


def demo(out: Path, *, model: str = MODEL, device: str | None = None) -> Audit:
    Reporter().say(
        f"Teaching {model} to sort support messages into urgent and routine. The messages are "
        "model-written and model-labelled."
    )
    result = train(model, corpus(), out, _SETTINGS, Recipe(), auditing={}, device=device)
    assert result is not None
    return result
