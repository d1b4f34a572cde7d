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
from cuetrace.models.files import (
    ADAPTER_CONFIG,
    model_folder,
    read_json,
    weight_files,
    weight_shapes,
)

TRAINER_STATE = "trainer_state.json"

_State = dict[str, Any]


def saved_checkpoints(folder: Path) -> list[Path]:
    """A Trainer's checkpoint folders, by step."""
    paths = [p for p in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", p.name)]
    return sorted((p for p in paths if p.is_dir()), key=lambda p: int(p.name.partition("-")[2]))


def find_run(spec: str | Path, named: Sequence[str | Path] = ()) -> Run:
    folder, notes = model_folder(spec), list[str]()
    is_local = Path(spec).expanduser().is_dir()
    if named:
        paths = [
            folder / name if (folder / name).is_dir() else model_folder(name) for name in named
        ]
    else:
        paths = _checkpoints_in(folder, notes)
    _check_same_model(paths)
    states = [read_json(path / TRAINER_STATE) for path in paths]
    _check_same_run(paths, states)
    steps = _steps(paths, states)
    if not named and len(paths) > 1:
        notes += _gap_notes([step or 0 for step in steps])
    rates, opening = _learning_rates(states[-1], steps)
    run_name = folder.resolve().name if is_local else str(spec)
    names = [run_name if path == folder else path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.resolve().parent.name}/{path.resolve().name}" for path in paths]
    checkpoints = tuple(
        Checkpoint(name, path.resolve(), step, state.get("epoch"), rate)
        for name, path, step, state, rate in zip(names, paths, steps, states, rates, strict=True)
    )
    return Run(run_name, checkpoints, folder, _recorded_base(paths[-1]), opening, tuple(notes))


def _checkpoints_in(folder: Path, notes: list[str]) -> list[Path]:
    paths = [path for path in saved_checkpoints(folder) if path.name != "checkpoint-0"]
    if not paths:
        if weight_files(folder) or (folder / "config.json").is_file():
            return [folder]
        inside = sorted(path.name for path in folder.iterdir())
        raise InputError(
            f"{folder} holds no checkpoint-N folders and no model (it has "
            f"{listed(inside, 6) or 'nothing'}). Pass a Trainer's output_dir or a model's folder, "
            "or name each checkpoint with --checkpoint."
        )
    if weight_files(folder):
        last_step = int(paths[-1].name.partition("-")[2])
        if read_json(folder / TRAINER_STATE).get("global_step", 0) > last_step:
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
        same_pace = len(pace) < 2 or np.isclose(pace[0], pace[1], rtol=0.02)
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
    numbers = [int(match[0]) for path in paths if (match := re.search(r"\d+$", path.name))]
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


def _recorded_base(checkpoint: Path) -> str | None:
    recorded = read_json(checkpoint.parent / RUN_FILE).get("base")
    return recorded or read_json(checkpoint / ADAPTER_CONFIG).get("base_model_name_or_path")
