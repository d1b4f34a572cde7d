"""The results that are kept in the repository: one file for each run."""

import json
from pathlib import Path
from typing import Any

from benchmarks.field.runs import RUNS

Results = dict[str, dict[str, Any]]

_FOLDER = Path(__file__).parent / "results"


def stored(name: str) -> dict[str, Any]:
    path = _FOLDER / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def store(name: str, parts: dict[str, Any]) -> None:
    result = json.loads(json.dumps(stored(name) | parts), parse_float=lambda x: round(float(x), 4))
    (_FOLDER / f"{name}.json").write_text(json.dumps(result, sort_keys=True) + "\n")


def all_stored() -> Results:
    return {name: result for name in RUNS if "seed 0" in (result := stored(name))}
