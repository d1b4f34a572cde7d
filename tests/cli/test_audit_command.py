import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
import toys

from cuetrace.models.measurer import Measurer

SEARCH = ("--only", "cues", "--drift-rows", "40")
NO_SEARCH = ("--only", "drift", "--drift-rows", "4")


@pytest.fixture
def arguments(leaky):
    return (
        "audit",
        leaky.last,
        "--eval",
        leaky.eval,
        "--train",
        leaky.train,
        "--base",
        leaky.base,
        *SEARCH,
    )


def test_the_gate_fails_on_a_shortcut_and_json_is_alone_on_stdout(command, arguments, tmp_path):
    outcome = command(*arguments, "--fail-on", "shortcut", "--json")
    assert outcome.status == 3
    assert json.loads(outcome.out) == json.loads(
        (tmp_path / "checkpoint-100-audit/summary.json").read_text()
    )
    assert "(text 'text', label 'label')" in outcome.err


@pytest.mark.usefixtures("no_report")
def test_an_accepted_finding_stays_in_the_report_and_leaves_the_gate(command, arguments, tmp_path):
    (tmp_path / "ok.txt").write_text("# reviewed\r\nTuesday\r\nwednesday\r\n", encoding="utf-8-sig")
    outcome = command(
        *arguments, "--fail-on", "suspect", "--accept", "ok.txt", "--json", "--out", "a"
    )
    summary = json.loads(outcome.out)
    assert (outcome.status, summary["verdict"]) == (0, "none_found")
    assert [(c["text"], c["grade"]) for c in summary["cues"] if c["accepted"]] == [
        ("tuesday", "shortcut")
    ]
    assert summary["warnings"] == ["--accept lists 'wednesday', which this audit did not find."]
    refused = command("repair", "a", "--train", arguments[5], "--out", "new.csv")
    assert (refused.status, "nothing to repair" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("flag", "words", "status"),
    [("--forbid", "awful fun", 3), ("--forbid", "film", 0), ("--cue", "awful fun", 0)],
)
@pytest.mark.usefixtures("no_report")
def test_a_forbidden_cue_is_a_fault_only_if_followed(command, clean, flag, words, status):
    """Which of the two feelings overrides the other depends on the model's first weights."""
    data = ("--eval", clean.eval, "--train", clean.train, "--base", clean.base)
    named = [part for word in words.split() for part in (flag, word)]
    parts = NO_SEARCH if flag == "--forbid" else SEARCH  # a forbidden cue gives a verdict alone
    outcome = command("audit", clean.last, *data, *parts, *named, "--fail-on", "shortcut")
    assert outcome.status == status


@pytest.mark.usefixtures("no_report")
def test_a_suspect_fails_only_the_stricter_gate(command, clean, tmp_path):
    swapped = [
        row | {"label": toys.LABELS[n % 2 == 0]} for n, row in enumerate(toys.reviews(80, 3))
    ]
    flags = ("--challenge", toys.write_csv(tmp_path / "hard.csv", swapped), "--out", "audit")
    for gate, status in (("shortcut", 0), ("suspect", 3)):
        outcome = command(
            "audit", clean.last, "--eval", clean.eval, *NO_SEARCH, *flags, "--fail-on", gate
        )
        assert outcome.status == status
        assert ("<failure" in (tmp_path / "audit/junit.xml").read_text()) == bool(status)


@pytest.mark.usefixtures("no_report")
def test_no_verdict_is_an_error_for_the_gate_and_no_pass(command, leaky, tmp_path):
    few = toys.write_csv(tmp_path / "few.csv", toys.reviews(10, 1))
    for extra in (("--eval", few, *SEARCH), ("--eval", leaky.eval, *NO_SEARCH)):
        outcome = command("audit", leaky.last, *extra, "--fail-on", "shortcut")
        assert (outcome.status, "--fail-on needs a verdict" in outcome.err) == (2, True)


def _without(pattern):
    def damage(folder):
        for path in folder.rglob(pattern):
            path.unlink()

    return damage


@pytest.mark.parametrize(
    ("run", "extra", "damage", "message"),
    [
        ("run", ("--train", "nowhere.csv"), None, "There is no file nowhere.csv"),
        ("run", ("--label", "grade"), None, "has no column 'grade'"),
        ("run", ("--group", "genre"), None, "has the column 'genre'"),
        ("run/checkpoint-7", (), None, "There is no folder run/checkpoint-7"),
        ("run", ("--checkpoint", "./checkpoint-7"), None, "There is no folder ./checkpoint-7"),
        ("run", ("--base", "./nowhere"), None, "There is no folder ./nowhere"),
        ("run", (), _without("tokenizer*"), "There is no tokenizer"),
        ("run", (), _without("checkpoint-40/model.safetensors"), "checkpoint-40 has no weights"),
        ("base", (), None, "head would be randomly initialised"),
        ("run", ("--max-length", "9999"), None, "Use 64 or less"),
        ("run", ("--drift-rows", "0"), None, "--drift-rows"),
        ("run", ("--only", "cue"), None, "--only"),
        ("run", ("--device", "tpu"), None, "The device 'tpu'"),
        ("run", ("--accept", "none.txt"), None, "There is no file none.txt"),
        ("run", ("--label-map", "negative=bad"), None, "The model has no label 'bad'"),
        ("run", ("--label-map", "neg=negative"), None, "names the file labels 'neg'"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_any_measuring(
    command, leaky, tmp_path, monkeypatch, run, extra, damage, message
):
    shutil.copytree(leaky.run, tmp_path / "run")
    shutil.copytree(leaky.base, tmp_path / "base")
    if damage:
        damage(tmp_path / "run")
    monkeypatch.delattr(Measurer, "_rows")
    outcome = command("audit", run, "--eval", leaky.eval, *extra, "--quiet")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.count("\n") == 1
    assert message in outcome.err


@pytest.mark.usefixtures("no_report")
def test_the_tokenizer_can_come_from_the_base(command, leaky, tmp_path):
    _without("tokenizer*")(shutil.copytree(leaky.last, tmp_path / "model"))
    flags = ("--base", leaky.base, "--forbid", "tuesday", *NO_SEARCH)
    outcome = command("audit", "model", "--eval", leaky.eval, *flags)
    assert outcome.out.strip().startswith("Shortcut found")


@pytest.mark.usefixtures("no_report")
def test_each_dataset_can_have_a_layout_of_its_own(command, leaky, tmp_path):
    rows = [
        {"id": n, "a": "x y z", "b": r["text"], "c": "NP"[n % 2]}
        for n, r in enumerate(toys.reviews(80, 5))
    ]
    toys.write_csv(tmp_path / "other.csv", rows)
    flags = ("--text", "hard:b", "--label", "hard:c", "--label-map", "hard:N=negative,P=positive")
    outcome = command(
        "audit",
        leaky.last,
        "--eval",
        leaky.eval,
        "--challenge",
        "hard=other.csv",
        *flags,
        *NO_SEARCH,
        "--json",
    )
    assert json.loads(outcome.out)["checkpoints"][0]["accuracy"]["hard"] > 0.8


@pytest.mark.usefixtures("no_report")
def test_ctrl_c_says_that_the_work_is_kept(command, leaky, monkeypatch):
    arguments = ("audit", leaky.last, "--eval", leaky.eval, *NO_SEARCH)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Measurer, "attributions", interrupt)
        outcome = command(*arguments)
    assert (outcome.status, "run the same command again" in outcome.err) == (130, True)
    assert command(*arguments).status == 0


@pytest.mark.usefixtures("no_report")
def test_markup_and_escapes_in_a_cue_stay_text_in_the_terminal(command, leaky):
    outcome = command("audit", leaky.last, "--eval", leaky.eval, *NO_SEARCH, "--cue", "[/b]\x1b[2J")
    assert "[/b]\\x1b[2J" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_help_and_report_never_import_torch(audited, tmp_path):
    folder = shutil.copytree(audited.path, tmp_path / "audit")
    shutil.rmtree(folder / "figures")
    (folder / "report.html").unlink()
    for arguments in (["audit", "--help"], ["report", str(folder)]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "cuetrace", *arguments],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0
        assert " torch\n" not in done.stderr
        assert " typer\n" in done.stderr
    page = (folder / "report.html").read_text().replace(str(folder), str(audited.path))
    assert page == (audited.path / "report.html").read_text()


REPEATS_A_SHAPE = """
import contextlib
from cuetrace.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--version"])
import torch
for rows in [*range(2, 42), 2]:
    torch.nn.functional.gelu(torch.ones(rows, 8))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize(
    ("variables", "event"),
    [({}, "cache_miss"), ({"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "100"}, "cache_hit")],
)
def test_the_command_lets_old_kernels_go_unless_the_user_says_otherwise(variables, event):
    inherited = {name: x for name, x in os.environ.items() if "CACHE_CAPACITY" not in name}
    log = subprocess.check_output(
        [sys.executable, "-c", REPEATS_A_SHAPE],
        env=inherited | variables | {"ONEDNN_VERBOSE": "profile_create"},
        text=True,
    )
    assert event in log.splitlines()[-1]
