"""What an audit was made from, for the summary and the manifest."""

from importlib.metadata import version
from typing import Any

from cuetrace.core.summary import DataSummary
from cuetrace.models.encoding import Encoder
from cuetrace.pipeline.caveats import data_warnings, overlap_warnings
from cuetrace.pipeline.datasets import TRAIN
from cuetrace.pipeline.plan import Plan
from cuetrace.pipeline.subject import Subject

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "scikit-learn")


def describe_data(plan: Plan, encoder: Encoder) -> tuple[dict[str, DataSummary], list[str]]:
    summaries, warnings = {}, []
    for name, data in plan.datasets.items():
        truncated, unknown = encoder.count_losses(data.rows.inputs)
        summaries[name] = DataSummary(
            rows=len(data.whole),
            skipped=data.whole.skipped,
            truncated=truncated,
            used=len(data.rows),
            text=list(data.whole.fields),
            label=data.whole.label_column,
            label_map=data.label_map,
        )
        cut = 0 if name == TRAIN else truncated  # one warning about the limit is enough
        warnings += data_warnings(data, cut, unknown, encoder.max_length)
    return summaries, warnings + overlap_warnings(plan)


def describe_setup(plan: Plan, encoder: Encoder, device: str) -> dict[str, Any]:
    return {
        "settings": plan.settings.as_json() | {"max_length": encoder.max_length},
        "libraries": {name: version(name) for name in _LIBRARIES},
        "device": device,
        "data": {
            name: {
                "fingerprint": data.whole.fingerprint,
                "classes": data.classes.names,
                "of_model": data.classes.of_model,
                "of_file": data.classes.of_file,
            }
            for name, data in plan.datasets.items()
        },
    }


def describe_model(subject: Subject) -> dict[str, Any]:
    return {
        "base": subject.base,
        "tokenizer": subject.tokenizer_path and str(subject.tokenizer_path),
        "preprocess": subject.loading.preprocess is not None,
        "model_labels": subject.last.labels,
        "checkpoints": [
            {"name": c.name, "path": c.path and str(c.path), "fingerprint": subject.fingerprint(c)}
            for c in subject.run.checkpoints
        ],
    }
