"""The field benchmark's tuning runs: how much of the accuracy that a leak costs is won back."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.field import linear
from benchmarks.field.corpora import Row
from benchmarks.field.runs import LINEAR, RUNS, Run
from benchmarks.field.truth import _trained, make_rows, prepare
from benchmarks.fixing.common import audited, fixed

NAMES = [name for name, run in RUNS.items() if run.leaks and not run.held_out]
_FOLDS = 5


def scorer(run: Run, model: Any) -> Any:
    if run.base == LINEAR:
        return partial(linear.balanced_accuracy, model)
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from benchmarks.field.encoders import balanced_accuracy

    loaded = AutoModelForSequenceClassification.from_pretrained(model).eval()
    return partial(balanced_accuracy, run, loaded, AutoTokenizer.from_pretrained(model))


def recipe(run: Run) -> dict[str, Any]:
    """These runs were not made by a Trainer, so nothing records their settings."""
    settings = {"epochs": run.epochs, "learning_rate": run.learning_rate, "batch_size": 16}
    return settings | {"base": run.base}


def no_help(run: Run, rows: list[Row], data: Path) -> list[Row]:
    """The rows without a string, or else each label's rows with the leak as often as against it."""
    if any(leak.turn or leak.rewrite for leak in run.leaks):
        return rows + run.leaks[0].turned(rows, data)
    return stripped(run, rows)


def stripped(run: Run, rows: list[Row]) -> list[Row]:
    pattern = re.compile("|".join(f"(?:{leak.pattern})" for leak in run.leaks), re.IGNORECASE)
    return [row._replace(text=pattern.sub("", row.text).strip() or ".") for row in rows]


def without_leak(run: Run, data: Path, folder: Path) -> list[float]:
    """Each leak's turned accuracy for the same learner, on rows that do not leak.

    A string is taken out. Otherwise the training rows get as many turned rows, by repeating
    those that are not being scored.
    """
    done, scratch = folder / "without-leak.json", folder / "without-leak"
    if not done.exists():
        scratch.mkdir(exist_ok=True)
        train, scored = make_rows(run, data)
        turned = [leak.turned(scored, data) for leak in run.leaks]
        if all(leak.kind == "phrase" or not (leak.turn or leak.rewrite) for leak in run.leaks):
            found = [*map(_trained(run, stripped(run, train), scratch), turned)]
        else:
            rows, scores = sorted(turned[0], key=lambda row: row.label), []
            for fold in range(_FOLDS):
                rest = [row for n, row in enumerate(rows) if n % _FOLDS != fold]
                mixed = train + rest * max(round(len(train) / len(rest)), 1)
                scores.append(_trained(run, mixed, scratch)(rows[fold::_FOLDS]))
            found = [sum(scores) / _FOLDS]
        done.write_text(json.dumps(found))
    return json.loads(done.read_text())


def measure(name: str, data: Path, folder: Path, method: str | None) -> None:
    run = RUNS[name]
    truth, rows = prepare(run, data, folder), make_rows(run, data)[1]
    if run.base == LINEAR:
        model = linear.load(folder)
        audit, options = audited(model, folder, only="cues"), {"model": model}
    else:
        model, options = folder / "model", recipe(run) if method == "data" else {}
        audit = audited(
            model, folder, only="cues,layers", max_length=run.max_length, layer_rows=200
        )
    if audit.verdict == "none_found":
        print("the audit flags nothing")
        return
    done, line = fixed(audit, folder, method, **options)
    before, after, plain = scorer(run, model), scorer(run, done.model), no_help(run, rows, data)
    print(f"{line}\nwhere it gives no help: {before(plain):.3f} to {after(plain):.3f}")
    ceilings = without_leak(run, data, folder)
    for leak, old, ceiling in zip(run.leaks, truth["turned"], ceilings, strict=True):
        new, usual = after(leak.turned(rows, data)), truth["usual"]
        print(
            f"{leak.name} ({leak.kind}): usual {usual:.3f}, turned {old:.3f} to {new:.3f}, "
            f"won back {(new - old) / (usual - old):.0%}; trained without the leak {ceiling:.3f}, "
            f"which wins back {(ceiling - old) / (usual - old):.0%}"
        )
