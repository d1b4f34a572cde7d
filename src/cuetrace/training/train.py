"""Fine-tune and audit, checking what the audit needs before training starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cuetrace.api.audit import audit
from cuetrace.api.result import Audit
from cuetrace.core.errors import InputError
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditSettings, TrainSettings
from cuetrace.data.labels import match_labels
from cuetrace.data.sampling import hold_out
from cuetrace.data.source import Data
from cuetrace.pipeline.datasets import EVAL, MIX, TRAIN, Given, read_datasets
from cuetrace.training.epochs import AuditAtSaves
from cuetrace.training.finetune import class_names, finetune
from cuetrace.training.preparing import limited, mixed, renamed, save_rows, without_labels


@dataclass(frozen=True)
class Recipe:
    """How the run's rows are drawn from the datasets."""

    holdout: float | None = None
    train_rows: int | None = None
    mix_rows: int | None = None
    drop_label: Sequence[str] = ()
    group: Sequence[str] = ()


def train(
    base: str,
    sources: Mapping[str, Data],
    out: Path,
    settings: TrainSettings,
    recipe: Recipe,
    *,
    auditing: Mapping[str, Any] | None,
    device: str | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
) -> Audit | None:
    """`auditing` holds more arguments for `audit`; None trains and no more."""
    if (EVAL in sources) == (recipe.holdout is not None):
        raise InputError("Pass either --eval DATA or --holdout FRACTION, and not both.")
    if recipe.mix_rows is not None and MIX not in sources:
        raise InputError("--mix-rows counts the rows of --mix. Pass that too.")
    AuditSettings.checked(**auditing or {})
    reporter = Reporter(quiet=quiet)
    read = read_datasets(sources, recipe.group, reporter, scored_train=EVAL not in sources)
    given = without_labels(read, recipe.drop_label)
    training = renamed(given[TRAIN])
    if recipe.holdout is not None:
        kept, held = hold_out(training, recipe.holdout, settings.seed)
        given[EVAL] = Given(replace(training.take(held), name=EVAL), None)
        training = training.take(kept)
    training = limited(training, recipe.train_rows, settings.seed)
    labels = class_names(training)
    if MIX in given:
        extra = limited(given[MIX].examples, recipe.mix_rows, settings.seed)
        training = mixed(training, extra, labels, given[MIX])
    scored = {name: one for name, one in given.items() if name not in (TRAIN, MIX)}
    maps = {
        name: match_labels(one.examples, labels, one.label_map, None).to_model
        for name, one in scored.items()
    }
    maps[TRAIN] = {label: (number,) for number, label in enumerate(labels)}
    final = {name: one.examples for name, one in scored.items()} | {TRAIN: training}
    arguments: dict[str, Any] = {
        "out": out / "audit",
        "group": recipe.group,
        "trust_remote_code": trust_remote_code,
    }
    arguments |= auditing or {}

    def prepare() -> list[AuditAtSaves]:
        data = {}
        for number, (name, examples) in enumerate(final.items()):
            unchanged = name in read and examples is read[name].examples
            file = out / f"{name if name in (EVAL, TRAIN) else f'challenge-{number}'}.jsonl"
            source = sources[name] if unchanged else save_rows(examples, file)
            # The model's labels were made from these files, so their order needs no check.
            data[name] = replace(source, label_map=maps[name])
        arguments.update(eval_data=data.pop(EVAL), train_data=data.pop(TRAIN), challenge_data=data)
        return [] if auditing is None else [AuditAtSaves(**arguments, quiet=True)]

    finetune(
        base,
        training,
        out,
        settings,
        device=device,
        trust_remote_code=trust_remote_code,
        reporter=reporter,
        prepare=prepare,
    )
    return None if auditing is None else audit(out, **arguments, device=device, quiet=quiet)
