"""How an audited model was trained, as far as its files say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuetrace.core.run import RUN_FILE
from cuetrace.core.settings import TrainSettings
from cuetrace.models.transformers.files import read_json
from cuetrace.models.transformers.runs import TRAINER_STATE
from cuetrace.models.transformers.same_run import ENDLESS_EPOCHS

_MAIN_SETTINGS = ("epochs", "batch_size", "learning_rate", "schedule", "weight_decay")
_RISEN = 1.3
_HIGHER, _LOWER = (10, 0.3), (0.3, 0.1)
_MOST_TRIES = 3


@dataclass(frozen=True)
class Recalled:
    base: str
    settings: TrainSettings
    guessed: list[str]
    """The names of the settings that nothing recorded; `base` if the audited weights stand in."""


def recall(
    manifest: dict[str, Any], rows: int, base: str | None, asked: dict[str, Any]
) -> Recalled:
    """What the user asks for comes first, then cuetrace's own record, then the Trainer's log."""
    path = manifest["checkpoints"][-1]["path"]
    known: dict[str, Any] = {"max_length": manifest["settings"]["max_length"]}
    if path:
        known |= _from_log(read_json(Path(path) / TRAINER_STATE), rows)
        known |= read_json(Path(path).parent / RUN_FILE)
    known |= {name: value for name, value in asked.items() if value not in (None, ())}
    start = base or manifest["base"]
    guessed = [name for name in _MAIN_SETTINGS if name not in known]
    if start is None:
        start, guessed = path, ["base", *guessed]
    return Recalled(start, TrainSettings.among(known), guessed)


def settings_to_retry(collapsed: TrainSettings, first_run: Recalled) -> dict[str, Any]:
    """The first run's settings, if they are known and were overridden; else slower and longer."""
    names = {"epochs", "batch_size", "learning_rate"}
    used, recorded = (one.model_dump(include=names) for one in (collapsed, first_run.settings))
    if used != recorded and "learning_rate" not in first_run.guessed:
        return recorded
    rate = float(f"{collapsed.learning_rate / 3:.2g}")
    return used | {"epochs": 2 * collapsed.epochs, "learning_rate": rate}


def better_guesses(
    first: Recalled, failed: Path, tries: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The settings that are left to try after a run that learned little. Only guesses change.

    A loss that rose calls for a lower rate, and one that hardly moved for a higher one.
    """
    log = read_json(failed / TRAINER_STATE).get("log_history", [])
    losses = [one["loss"] for one in log if "loss" in one] or [0.0]
    has_risen = not max(losses) <= _RISEN * losses[0]  # NaN too
    settings, found = first.settings, []
    longer = {"epochs": 2 * settings.epochs} if "epochs" in first.guessed else {}
    for factor in (_LOWER if has_risen else _HIGHER) if "learning_rate" in first.guessed else [1]:
        rate = float(f"{factor * settings.learning_rate:.6g}")
        found.append(settings.model_dump(mode="json") | longer | {"learning_rate": rate})
    return [one for one in found if one not in tries][: _MOST_TRIES - len(tries)]


def _from_log(state: dict[str, Any], rows: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if state.get("epoch") and state.get("num_train_epochs", 0) < ENDLESS_EPOCHS:
        found["epochs"] = math.ceil(round(state["epoch"], 2))
        # Accumulation and several devices make a step larger than the batch that is recorded.
        steps, batch = state["global_step"] / state["epoch"], state.get("train_batch_size") or 1
        found["batch_size"] = batch * max(round(rows / steps / batch), 1)
    log = [one for one in state.get("log_history", []) if "learning_rate" in one]
    rates = [one["learning_rate"] for one in log]
    if len(rates) > 2 and max(rates) > 0:
        peak, end = rates.index(max(rates)), state.get("max_steps") or log[-1]["step"]
        found["learning_rate"], middle = max(rates), log[(peak + len(log)) // 2]
        straight = max(rates) * (end - middle["step"] + 1) / (end - log[peak]["step"] + 1)
        if rates[-1] == max(rates):
            found["schedule"] = "constant"
        elif math.isclose(middle["learning_rate"], straight, rel_tol=0.01):
            found["schedule"] = "linear"
            if peak == 0:  # the log starts a few steps in
                opening = max(rates) * end / (end - log[0]["step"] + 1)
                found["learning_rate"] = float(f"{opening:.3g}")
    return found
