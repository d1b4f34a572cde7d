"""What an audit was made from, for the summary and the manifest."""

from importlib.metadata import version
from typing import Any

from cuetrace.analyses.plan import Plan
from cuetrace.core.summary import DataSummary
from cuetrace.core.types import Input
from cuetrace.data.datasets import TRAIN
from cuetrace.models.model import Subject
from cuetrace.models.preparing import Preparer
from cuetrace.report.wording.caveats import warning

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "scikit-learn")
_MANY_TRUNCATED = 0.1
_MANY_UNKNOWN = 0.05
_MANY_SKIPPED = 0.05


def describe_data(plan: Plan, encoder: Preparer) -> tuple[dict[str, DataSummary], list[str]]:
    summaries, warnings = {}, list[str]()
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
        warnings += data.notes
        # One warning about the limit is enough.
        if name != TRAIN and (cut := truncated / len(data.rows)) >= _MANY_TRUNCATED:
            limit = encoder.max_length
            told = warning("truncated", share=cut, dataset=name, max_length=limit)
            guessed = warning("guessed_length", origin=encoder.length_origin)
            warnings.append(f"{told} {guessed}" if encoder.length_is_guess else told)
        if unknown >= _MANY_UNKNOWN:
            warnings.append(warning("unknown_tokens", share=unknown, dataset=name))
        if data.whole.skipped >= _MANY_SKIPPED * (len(data.whole) + data.whole.skipped):
            warnings.append(warning("skipped", rows=data.whole.skipped, dataset=name))
    trained = set(map(_plain, plan.datasets[TRAIN].rows.inputs)) if TRAIN in plan.datasets else ()
    for name, data in plan.scored.items():
        if seen := sum(_plain(item) in trained for item in data.rows.inputs):
            warnings.append(
                warning("seen_in_training", seen=seen, rows=len(data.rows), dataset=name)
            )
    return summaries, warnings


def _plain(item: Input) -> int:
    return hash(tuple("".join(text.casefold().split()) for text in item))


def describe_setup(plan: Plan, subject: Subject) -> dict[str, Any]:
    return {
        "settings": plan.settings.as_json() | {"max_length": subject.encoder.max_length},
        "libraries": {name: version(name) for name in _LIBRARIES},
        "device": subject.last.device,
        "data": {
            name: {
                "fingerprint": data.whole.fingerprint,
                "classes": data.classes.names,
                "of_model": data.classes.of_model,
                "of_file": data.classes.of_file,
            }
            for name, data in plan.datasets.items()
        },
        "base": subject.base,
        "tokenizer": subject.tokenizer_path,
        "preprocess": subject.options.preprocess is not None,
        "model_labels": subject.last.labels,
        "checkpoints": [
            {"name": c.name, "path": c.path and str(c.path), "fingerprint": subject.fingerprint(c)}
            for c in subject.run.checkpoints
        ],
    }
