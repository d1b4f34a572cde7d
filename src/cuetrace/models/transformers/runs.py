"""Find a run's checkpoints, in order, ending with the model that the run saved."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import numpy as np

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError, listed
from cuetrace.core.run import RUN_FILE, Checkpoint, Run
from cuetrace.models.transformers.files import (
    ADAPTER_CONFIG,
    is_hub_id,
    model_folder,
    read_json,
    refuse_pickle,
    weight_files,
)
from cuetrace.models.transformers.same_run import (
    State,
    check_not_left_over,
    check_same_model,
    check_same_run,
    seconds_older,
)

TRAINER_STATE = "trainer_state.json"

# simpletransformers adds the epoch.
_CHECKPOINT = re.compile(r"checkpoint-(?P<step>\d+)(-epoch-(?P<epoch>\d+))?")
_COPYING_SECONDS = 60
"""Files that were copied together may be this far apart in age, in any order."""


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
    chosen = [_named(folder, name) for name in named] or _checkpoints_in(folder)
    if not named and chosen != [folder]:
        check_same_model([_weights_in(path) for path in chosen])
        check_not_left_over(chosen, [_trainer_state(path) for path in chosen])
        chosen = _up_to_saved_model(folder, chosen, notes)
    weights = [_weights_in(path) for path in chosen]
    paths = [checkpoint_around(path) for path in chosen]
    check_same_model(weights)
    states = [_trainer_state(path) for path in paths]
    check_same_run(paths, states)
    steps = _steps(paths, states)
    if not named and len(paths) > 1:
        notes += _gap_notes([step or 0 for step in steps])
    rates, opening = _learning_rates(states[-1], steps)
    run_name = folder.resolve().name if Path(spec).expanduser().is_dir() else str(spec)
    names = [run_name if path == folder else path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.resolve().parent.name}/{path.resolve().name}" for path in chosen]
    epochs = [state.get("epoch", _named_epoch(p)) for state, p in zip(states, paths, strict=True)]
    *earlier, last = map(Checkpoint, names, map(Path.resolve, weights), steps, epochs, rates)
    if not named and weight_files(folder) and _config(folder) != _config(weights[-1]):
        last = replace(last, path=folder.resolve())  # the same weights, with the saved settings
    base = _recorded_base(paths[-1], weights[-1])
    return Run(run_name, (*earlier, last), folder, base, opening, tuple(notes))


def _config(folder: Path) -> State:
    return read_json(folder / ADAPTER_CONFIG) or read_json(folder / "config.json")


def _trainer_state(path: Path) -> State:
    """Empty if it may describe other weights than those beside it.

    When training ends, the Trainer may load its best checkpoint and still keep the last step.
    """
    state = read_json(path / TRAINER_STATE)
    has_ended = any("train_runtime" in entry for entry in state.get("log_history", []))
    best = str(state.get("best_model_checkpoint") or "")
    best_is_earlier = best and not best.endswith(f"checkpoint-{state.get('global_step')}")
    return {} if has_ended and best_is_earlier and _named_step(path) is None else state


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


def _checkpoints_in(folder: Path) -> list[Path]:
    if paths := [path for path in saved_checkpoints(folder) if _named_step(path)]:
        return paths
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


def _up_to_saved_model(folder: Path, paths: list[Path], notes: list[str]) -> list[Path]:
    """The checkpoints that led to the saved model, since the verdict is on the last of them.

    That model is at the top of the run, or else in a folder such as `final`.
    """
    weights = cache(lambda path: digest_files(weight_files(_weights_in(path))))

    def origin(saved: Path) -> Path | None:
        return next((path for path in reversed(paths) if weights(path) == weights(saved)), None)

    others = [p for p in sorted(folder.glob("*/")) if weight_files(p) and _named_step(p) is None]
    origins = {one: origin(one) for one in ([folder] if weight_files(folder) else others)}
    sources = {path for path in origins.values() if path}
    is_left_behind = seconds_older(folder, paths[-1]) > _COPYING_SECONDS
    if is_left_behind and sources != {paths[-1]}:
        raise InputError(
            f"The model at the top of {folder} is older than {paths[-1].name} and differs from it, "
            "so it may be left from earlier training. Say which to audit: --checkpoint . for that "
            f"model, or --checkpoint {paths[-1].name}."
        )
    if folder in origins and not sources:
        paths = _ending_in(folder, paths, notes)
    elif len(sources) == 1 and (source := sources.pop()) != paths[-1]:
        paths, later = paths[: paths.index(source) + 1], paths[paths.index(source) + 1 :]
        others = [one for one in others if origins.get(one) != source]
        notes.append(
            f"The run's saved model is {source.name}, so the verdict is on that. The later "
            f"{listed((path.name for path in later), 4)} can be audited with --checkpoint."
        )
    if others:
        notes.append(
            f"The models in {listed((one.name for one in others), 6)} were not audited, and the "
            f"verdict is on {paths[-1].name}. To audit one of them, pass its folder."
        )
    return paths


def _ending_in(saved: Path, paths: list[Path], notes: list[str]) -> list[Path]:
    """For a saved model that equals none of the checkpoints."""
    if _trainer_state(saved).get("global_step", 0) > (_named_step(paths[-1]) or 0):
        return [*paths, saved]
    notes.append(
        "The run's saved model equals none of its checkpoints and its step is unknown, so it was "
        "audited alone. The checkpoints can be audited with --checkpoint."
    )
    return [saved]


def _steps(paths: list[Path], states: list[State]) -> list[int | None]:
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
    state: State, steps: list[int | None]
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
    adapter = read_json(weights / ADAPTER_CONFIG)
    base: str | None = adapter.get("base_model_name_or_path")
    if base and adapter.get("revision") and is_hub_id(base):
        base = f"{base}@{adapter['revision']}"
    return read_json(checkpoint.parent / RUN_FILE).get("base") or base
