"""The command's CPU time and peak memory, from start to exit."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

AGAINST: list[Path] = []
"""Other checkouts, which run each command too."""

# A child inherits its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
# The command, with a note of each row that a model is asked about.
_NOTING = """
import json, sys
from cuetrace.cli.main import main
from cuetrace.models.measurer import Request
notes, run = open(sys.argv[1], "w"), Request.run
def noting(self, *arguments):
    print(json.dumps(self.inputs), file=notes, flush=True)
    return run(self, *arguments)
Request.run = noting
main(sys.argv[2:])
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def _cost(*arguments: object, checkout: Path | None = None) -> Cost:
    words = [str(word) for word in (sys.executable, "-c", _MEASURE, sys.executable, *arguments)]
    source = {"PYTHONPATH": str(checkout / "src")} if checkout else {}
    done = subprocess.run(words, stdout=subprocess.PIPE, check=True, env=os.environ | source)
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak) / 1024)


def command(*arguments: object, checkout: Path | None = None) -> Cost:
    return _cost("-m", "cuetrace", *arguments, checkout=checkout)


def elsewhere(own: Cost, *arguments: object) -> Iterator[str]:
    for checkout in AGAINST:
        with tempfile.TemporaryDirectory() as out:
            cost = command(*arguments, "--out", out, "--quiet", checkout=checkout)
        yield f"    {checkout}: {cost}, {cost.seconds / own.seconds:.2f} times as long"


def audit(*arguments: object) -> tuple[Cost, dict[str, Any], list[str]]:
    """Also its summary, and every text that it put to a checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        notes, out = Path(folder, "asked.jsonl"), Path(folder, "audit")
        cost = _cost("-c", _NOTING, notes, "audit", *arguments, "--out", out, "--quiet")
        asked = [text for line in notes.read_text().splitlines() for (text,) in json.loads(line)]
        return cost, json.loads((out / "summary.json").read_text()), asked


def beside_answers(
    name: str, answering: Callable[[list[str]], float], *arguments: object
) -> Iterator[str]:
    """`answering` gives the seconds that the model itself takes to answer some texts."""
    cost, summary, asked = audit(*arguments)
    followed = sum(cue["grade"] != "unused" for cue in summary["cues"])
    yield (
        f"{name}: {cost}, {followed} cues followed, verdict {summary['verdict']}. The model's own "
        f"answers to the {len(asked):,} rows that were asked: {answering(asked):.1f} s"
    )
    yield from elsewhere(cost, "audit", *arguments)
