"""Check that checkpoints come from one training run."""

import json
import pickle
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch

from cuetrace.core.errors import InputError
from cuetrace.models.transformers.files import weight_files, weight_shapes

State = dict[str, Any]
"""The content of a trainer_state.json."""

ENDLESS_EPOCHS = 2**31 - 1
_DOWNLOAD_SECONDS = 600
_MOMENTS_COMPARED = 4096


def check_same_model(paths: list[Path]) -> None:
    last = weight_shapes(paths[-1])
    for path in paths[:-1]:
        if differing := sorted(set(weight_shapes(path).items()) ^ set(last.items())):
            raise InputError(
                f"{path} and {paths[-1]} are different models: they differ in the weight "
                f"{differing[0][0]!r}. Name the checkpoints of one run with --checkpoint."
            )


def check_same_run(paths: list[Path], states: list[State]) -> None:
    """A later checkpoint's log repeats an earlier one's, unless they come from two runs."""
    for (early, before), (late, after) in pairwise(zip(paths, states, strict=True)):
        if not before or not after:
            continue
        if before.get("global_step", 0) >= after.get("global_step", 1):
            raise InputError(
                f"{early} is at step {before['global_step']} and {late} at step "
                f"{after['global_step']}. Give each --checkpoint once, earliest first."
            )
        pace = [s["global_step"] / s["epoch"] for s in (before, after) if s.get("epoch")]
        # A stream has no length, so the Trainer plans endless epochs and each ends where it may.
        streamed = after.get("num_train_epochs", 0) >= ENDLESS_EPOCHS
        same_pace = streamed or len(pace) < 2 or np.isclose(pace[0], pace[1], rtol=0.02)
        if not same_pace or not _losses(before) <= _losses(after):
            _refuse(early, late, "their logs disagree")


def check_not_left_over(paths: list[Path], states: list[State]) -> None:
    """A second run into one folder leaves the first one's later checkpoints, and may log nothing.

    The states alone cannot tell that from a run which was resumed for more epochs.
    """
    check_same_run(paths, states)
    for (early, before), (late, after) in pairwise(zip(paths, states, strict=True)):
        if not before or not after or _losses(before):
            continue
        # Copying shuffles the files' dates, so a small gap counts only if the plans differ too.
        same_plan = before.get("max_steps") == after.get("max_steps")
        if seconds_older(late, early) > (_DOWNLOAD_SECONDS if same_plan else 0):
            _refuse(early, late, f"{late.name} is the older of the two")
        if not _optimizer_continues(early, late, after["global_step"] - before["global_step"]):
            _refuse(early, late, "one's optimizer state cannot follow from the other's")


def seconds_older(folder: Path, than: Path) -> float:
    files = [weight_files(one) for one in (folder, than)]
    return files[1][0].stat().st_mtime - files[0][0].stat().st_mtime if all(files) else 0


def _losses(state: State) -> set[str]:
    """As text, since NaN does not equal itself."""
    return {
        json.dumps([entry.get("step"), name, value])
        for entry in state.get("log_history", [])
        for name, value in entry.items()
        if name in ("loss", "eval_loss")
    }


def _optimizer_continues(early: Path, late: Path, steps: int) -> bool:
    """Adam's mean squared gradients shrink by at most beta2 a step. True if there are none."""
    try:
        before, after = (
            torch.load(path / "optimizer.pt", "cpu", weights_only=True, mmap=True)
            for path in (early, late)
        )
        adams = [group for group in after["param_groups"] if "amsgrad" in group]  # torch's own
        decay = min((group["betas"][1] for group in adams), default=0) ** steps
        moments = [
            [x["state"][key]["exp_avg_sq"].flatten()[:_MOMENTS_COMPARED] for x in (before, after)]
            for key in before["state"]
        ]
        exact = (pair for pair in moments if pair[0].dtype == torch.float32)
        return not any((new < 0.99 * decay * old - 1e-30).any() for old, new in exact)
    except (OSError, RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError):
        return True


def _refuse(early: Path, late: Path, sign: str) -> NoReturn:
    raise InputError(
        f"{early} and {late} come from different training runs: {sign}. Move one run's "
        "checkpoints away, or name one run's with --checkpoint."
    )
