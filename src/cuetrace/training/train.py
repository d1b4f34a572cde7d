"""Fine-tune and audit, checking what the audit needs before training starts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cuetrace.api.audit import audit
from cuetrace.api.result import Audit
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings, TrainSettings
from cuetrace.core.types import Examples
from cuetrace.data.datasets import EVAL, MIX, TRAIN, LoadedDataset, read_datasets
from cuetrace.data.source import Data
from cuetrace.training.epochs import AuditAtSaves
from cuetrace.training.finetune import finetune
from cuetrace.training.preparing import Recipe, choose_rows, save_rows


def train(
    base: str,
    sources: Mapping[str, Data],
    out: Path,
    settings: TrainSettings,
    recipe: Recipe,
    *,
    auditing: Mapping[str, Any] | None,
    **shared: Any,
) -> Audit | None:
    """`auditing` holds more arguments for `audit`; None trains and no more.

    `shared` goes to both `fit` and `audit`: `device`, `trust_remote_code` and `quiet`.
    """
    if (EVAL in sources) == (recipe.holdout is not None):
        raise InputError("Pass either --eval DATA or --holdout FRACTION, and not both.")
    if recipe.mix_rows is not None and MIX not in sources:
        raise InputError("--mix-rows counts the rows of --mix. Pass that too.")
    AuditSettings.checked(**auditing or {})
    options = (
        None if auditing is None else {**auditing, "out": out / "audit", "group": recipe.group}
    )
    inputs = fit(base, sources, out, settings, recipe, watching=options, **shared)
    return None if options is None else audit(out, **inputs, **options, **shared)


def fit(
    base: str,
    sources: Mapping[str, Data],
    out: Path,
    settings: TrainSettings,
    recipe: Recipe,
    *,
    watching: Mapping[str, Any] | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train, and return the data arguments for an audit of the run."""
    reporter = Reporter(quiet=quiet)
    read = read_datasets(sources, recipe.group, reporter, scored_train=EVAL not in sources)
    rows, inputs = choose_rows(read, recipe, settings.seed), dict[str, Any]()

    def prepare() -> list[AuditAtSaves]:
        final = {name: one.examples for name, one in rows.scored.items()} | {TRAIN: rows.training}
        data = _on_disk(final, read, sources, out)
        # The model's labels were made from these files, so their order needs no check.
        inputs.update(
            _as_arguments({n: replace(d, label_map=rows.maps[n]) for n, d in data.items()})
        )
        if watching is None:
            return []
        return [AuditAtSaves(**inputs, **watching, trust_remote_code=trust_remote_code, quiet=True)]

    finetune(
        base,
        rows.training,
        out,
        settings,
        device=device,
        trust_remote_code=trust_remote_code,
        reporter=reporter,
        prepare=prepare,
    )
    return inputs


def audit_inputs(sources: Mapping[str, Data], out: Path, recipe: Recipe) -> dict[str, Any]:
    """The data arguments for probing the model that such a run would start from."""
    read = read_datasets(sources, recipe.group, Reporter(quiet=True))
    scored = {name: one.examples for name, one in choose_rows(read, recipe, 0).scored.items()}
    data = _on_disk(scored, read, sources, out)
    return _as_arguments({n: replace(d, label_map=sources[n].label_map) for n, d in data.items()})


def _on_disk(
    final: Mapping[str, Examples],
    read: Mapping[str, LoadedDataset],
    sources: Mapping[str, Data],
    out: Path,
) -> dict[str, Data]:
    data = {}
    for number, (name, examples) in enumerate(final.items()):
        unchanged = name in read and examples is read[name].examples
        file = out / f"{name if name in (EVAL, TRAIN) else f'challenge-{number}'}.jsonl"
        data[name] = sources[name] if unchanged else save_rows(examples, file)
    return data


def _as_arguments(data: dict[str, Data]) -> dict[str, Any]:
    return {
        "eval_data": data.pop(EVAL),
        "train_data": data.pop(TRAIN, None),
        "challenge_data": data,
    }
