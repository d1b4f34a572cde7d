"""What a release offered still works. Its file was written by that release, and never changes.

In a file, an argument that can be given by position ends in a slash.
"""

import inspect
import json
from functools import reduce
from pathlib import Path
from typing import get_args

import pytest
import toys
import typer

import cuetrace
from cuetrace.cli.main import app
from cuetrace.results.comparison import Comparison
from cuetrace.results.summary import Summary

RELEASED = json.loads((Path(__file__).parent / "0.2.1.json").read_text())
ARGUMENTS = {
    "only": "drift,cues",
    "cue": "great",
    "forbid": ["tuesday"],
    "accept": ["fun"],
    "group": "label",
    "preprocess": str.lower,
    "max_length": 32,
    "eval_rows": 200,
    "drift_rows": 20,
    "method": "grad_l2",
    "ig_steps": 5,
    "similarity": "cosine",
    "special_tokens": False,
    "window": 1,
    "threshold": 0.5,
    "template": None,
    "pooling": "mean",
    "protocol": "published",
    "layer_rows": 32,
    "layer_checkpoints": 1,
    "seed": 3,
    "examples": False,
    "trust_remote_code": False,
}


@pytest.mark.parametrize("name", RELEASED["python"])
def test_every_function_and_class_takes_its_arguments_in_their_places(name):
    found = reduce(getattr, name.split("."), cuetrace)
    released = RELEASED["python"][name].split()
    if released:
        by_place = [one.removesuffix("/") for one in released if one.endswith("/")]
        own = [one for one in inspect.signature(found).parameters if one != "self"]
        assert own[: len(by_place)] == by_place
        inspect.signature(found).bind_partial(**{one.removesuffix("/"): None for one in released})


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_every_flag_is_still_given_as_it_was(name):
    flags = {one.opts[0]: one for one in typer.main.get_command(app).commands[name].params}
    released = {kind: spelt.split() for kind, spelt in RELEASED["flags"][name].items()}
    assert all(flags[flag].is_flag for flag in released["switch"])
    assert all(flags[flag].multiple for flag in released["many"])
    assert not any(flags[flag].is_flag for flag in released["one"])


def records_in(kind):
    fields = getattr(kind, "model_fields", {})
    yield from [kind] if fields else ()
    for part in (*get_args(kind), *(field.annotation for field in fields.values())):
        yield from records_in(part)


def test_every_key_is_still_written():
    records = {one.__name__: one for one in (*records_in(Summary), *records_in(Comparison))}
    for name, keys in RELEASED["keys"].items():
        assert set(keys.split()) <= set(records[name].model_fields)


@pytest.mark.usefixtures("no_report")
def test_every_argument_reaches_the_audit_and_the_monitor(leaky, tmp_path):
    result = cuetrace.audit(
        leaky.run,
        checkpoint=["checkpoint-80", leaky.last],
        tokenizer=leaky.last,
        device="cpu",
        out=tmp_path / "audit",
        **leaky.data | ARGUMENTS,
    )
    cuetrace.Monitor(
        toys.pretrained(), toys.tokenizer(), out=tmp_path / "live", **leaky.data | ARGUMENTS
    )
    recorded = json.loads((result.path / "manifest.json").read_text())["settings"]
    same = {k: v for k, v in ARGUMENTS.items() if k in recorded and k not in ("only", "cue")}
    assert len(same) == 17
    assert same.items() <= recorded.items()
    assert (result.verdict, len(result.checkpoints)) == ("shortcut", 2)
    assert set(result.groups["column"]) == {"label"}


@pytest.mark.usefixtures("no_report")
def test_a_switch_that_turns_something_off_does(command, leaky, tmp_path):
    flags = ("--only", "drift", "--no-special-tokens", "--out", "audit")
    assert command("audit", leaky.last, "--eval", leaky.eval, *flags).status == 0
    recorded = json.loads((tmp_path / "audit/manifest.json").read_text())["settings"]
    assert (recorded["special_tokens"], recorded["examples"]) == (False, True)
