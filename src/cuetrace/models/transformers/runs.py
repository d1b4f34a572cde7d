"""Find a run's checkpoints, put them in order, and check that they belong together."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError, listed
from cuetrace.core.run import RUN_FILE, Checkpoint, Run
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    model_folder,
    read_json,
    refuse_pickle,
    weight_files,
    weight_shapes,
)

TRAINER_STATE = "trainer_state.json"

# simpletransformers adds the epoch.
_CHECKPOINT = re.compile(r"checkpoint-(?P<step>\d+)(-epoch-(?P<epoch>\d+))?")
_ENDLESS_EPOCHS = 2**31 - 1

_State = dict[str, Any]


def saved_checkpoints(folder: Path) -> list[Path]:
    """A run's checkpoint folders, by step. Of two names for one step, the longer is kept."""
    paths = sorted(path for path in folder.glob("checkpoint-*") if path.is_dir())
    by_step = {step: path for path in paths if (step := _named_step(path)) is not None}
    return [by_step[step] for step in sorted(by_step)]


def _named_step(path: Path) -> int | None:
    match = _CHECKPOINT.fullmatch(path.name)
    return int(match["step"]) if match else None


def _named_epoch(path: Path) -> float | None:
    match = _CHECKPOINT.fullmatch(path.name)
    return float(match["epoch"]) if match and match["epoch"] else None


def find_run(spec: str | Path, named: Sequence[str | Path] = ()) -> Run:
    folder, notes = model_folder(spec), list[str]()
    is_local = Path(spec).expanduser().is_dir()
    chosen = [_named(folder, name) for name in named] or _checkpoints_in(folder, notes)
    weights = [_weights_in(path) for path in chosen]
    paths = [checkpoint_around(path) for path in chosen]
    _check_same_model(weights)
    states = [read_json(path / TRAINER_STATE) for path in paths]
    _check_same_run(paths, states)
    steps = _steps(paths, states)
    if not named and len(paths) > 1:
        notes += _gap_notes([step or 0 for step in steps])
    rates, opening = _learning_rates(states[-1], steps)
    run_name = folder.resolve().name if is_local else str(spec)
    names = [run_name if path == folder else path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.resolve().parent.name}/{path.resolve().name}" for path in chosen]
    epochs = [state.get("epoch", _named_epoch(p)) for state, p in zip(states, paths, strict=True)]
    checkpoints = map(Checkpoint, names, map(Path.resolve, weights), steps, epochs, rates)
    base = _recorded_base(paths[-1], weights[-1])
    return Run(run_name, tuple(checkpoints), folder, base, opening, tuple(notes))


def checkpoint_around(path: Path) -> Path:
    """An adapter with a name is saved in a folder of that name, inside its checkpoint."""
    is_named = (path / ADAPTER_CONFIG).is_file() and _named_step(path.parent) is not None
    return path.parent if is_named else path


def _weights_in(path: Path) -> Path:
    if weight_files(path):
        return path
    adapters = sorted(config.parent for config in path.glob(f"*/{ADAPTER_CONFIG}"))
    if len(adapters) > 1:
        raise InputError(
            f"{path} holds the adapters {listed(one.name for one in adapters)}. Name one of them "
            f"in each checkpoint, as in --checkpoint {adapters[0]}."
        )
    return adapters[0] if adapters else path


def _named(folder: Path, name: str | Path) -> Path:
    if (folder / name).is_dir():
        return folder / name
    if not (step := re.fullmatch(r"(?:checkpoint-)?(\d+)", str(name))) or Path(name).is_dir():
        return model_folder(folder / name if (folder / name).is_file() else name)
    saved = {_named_step(path): path for path in saved_checkpoints(folder)}
    if int(step[1]) not in saved:
        raise InputError(
            f"{folder} has no checkpoint at step {step[1]}. "
            + (f"Give --checkpoint one of {listed(saved)}." if saved else "Leave --checkpoint out.")
        )
    return saved[int(step[1])]


def _checkpoints_in(folder: Path, notes: list[str]) -> list[Path]:
    paths = [path for path in saved_checkpoints(folder) if _named_step(path)]
    others = [
        p.name for p in sorted(folder.glob("*/")) if weight_files(p) and _named_step(p) is None
    ]
    if others and (paths or weight_files(folder)):
        notes.append(
            f"The models in {listed(others, 6)} were not audited: the guess is that only folders "
            "named checkpoint-N are checkpoints. --checkpoint names others."
        )
    if not paths:
        if weight_files(_weights_in(folder)) or (folder / "config.json").is_file():
            return [folder]
        for path in sorted([*folder.glob("*"), *folder.glob("*/*.ckpt")]):
            refuse_pickle(path)
        inside = sorted(path.name for path in folder.iterdir())
        raise InputError(
            f"{folder} holds no checkpoint-N folders and no model (it has "
            f"{listed(inside, 6) or 'nothing'}). Pass a Trainer's output_dir or a model's folder, "
            "or name each checkpoint with --checkpoint."
        )
    if weight_files(folder):
        if read_json(folder / TRAINER_STATE).get("global_step", 0) > _named_step(paths[-1]):
            return [*paths, folder]
        saved = digest_files(weight_files(folder))
        same = next((p for p in reversed(paths) if digest_files(weight_files(p)) == saved), None)
        if same is None:
            notes.append(
                "The model saved at the top of the run folder equals none of its checkpoints and "
                "was not audited; --checkpoint . audits it."
            )
        elif same != paths[-1]:
            notes.append(
                f"The model saved at the top of the run folder is {same.name}, while the verdict "
                f"is on the last checkpoint, {paths[-1].name}."
            )
    return paths


def _check_same_model(paths: list[Path]) -> None:
    last = weight_shapes(paths[-1])
    for path in paths[:-1]:
        if differing := sorted(set(weight_shapes(path).items()) ^ set(last.items())):
            raise InputError(
                f"{path} and {paths[-1]} are different models: they differ in the weight "
                f"{differing[0][0]!r}. Name the checkpoints of one run with --checkpoint."
            )


def _losses(state: _State) -> dict[int, str]:
    return {e["step"]: str(e["loss"]) for e in state.get("log_history", []) if "loss" in e}


def _check_same_run(paths: list[Path], states: list[_State]) -> None:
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
        streamed = after.get("num_train_epochs", 0) >= _ENDLESS_EPOCHS
        same_pace = streamed or len(pace) < 2 or np.isclose(pace[0], pace[1], rtol=0.02)
        if not same_pace or not _losses(before).items() <= _losses(after).items():
            raise InputError(
                f"{early} and {late} come from different training runs: their logs disagree. "
                "Move one run's checkpoints away, or name one run's with --checkpoint."
            )


def _steps(paths: list[Path], states: list[_State]) -> list[int | None]:
    """Steps from the Trainer, else from the folders' names, else just their order."""
    if all("global_step" in state for state in states):
        return [int(state["global_step"]) for state in states]
    if len(paths) == 1:
        return [None]
    ends = [(path, re.search(r"\d+$", path.name)) for path in paths]
    numbers = [_named_step(path) or int(end[0]) for path, end in ends if end]
    if len(numbers) == len(paths) and all(a < b for a, b in pairwise(numbers)):
        return [*numbers]
    return [*range(1, len(paths) + 1)]


def _gap_notes(steps: list[int]) -> list[str]:
    usual = median_low(b - a for a, b in pairwise(steps))
    return [
        f"No checkpoint was kept between steps {a} and {b}, though they are usually {usual} "
        "steps apart; what happened there cannot be seen."
        for a, b in pairwise([0, *steps])
        if b - a > 1.5 * usual
    ]


def _learning_rates(
    state: _State, steps: list[int | None]
) -> tuple[list[float | None], float | None]:
    """The rate at each step that the log covers, and the rate that training opened with."""
    log = {
        e["step"]: e["learning_rate"] for e in state.get("log_history", []) if "learning_rate" in e
    }
    if len(log) < 2:
        return [None] * len(steps), None
    at, rates = zip(*sorted(log.items()), strict=True)
    # The log starts one interval late and may stop one early, so extend it in a straight line.
    start = max(rates[0] - at[0] * (rates[1] - rates[0]) / (at[1] - at[0]), 0.0)
    end, beyond = max(2 * rates[-1] - rates[-2], 0.0), 2 * at[-1] - at[-2]
    known = ([0, *at, beyond], [start, *rates, end])
    return (
        [None if s is None or s > beyond else float(np.interp(s, *known)) for s in steps],
        max(start, *rates),
    )


def _recorded_base(checkpoint: Path, weights: Path) -> str | None:
    recorded = read_json(checkpoint.parent / RUN_FILE).get("base")
    return recorded or read_json(weights / ADAPTER_CONFIG).get("base_model_name_or_path")
