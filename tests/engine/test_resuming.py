"""An audit folder is reused where nothing changed, and nowhere else."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import toys

import cuetrace
from cuetrace.models.adapters import hugging_face
from cuetrace.results.folder import AuditFolder

pytestmark = pytest.mark.usefixtures("no_report")

KILLED = """
import os, signal, sys
from pathlib import Path
import torch, cuetrace
torch.set_num_threads(1)
run, eval_data, train_data, base, out, name = sys.argv[1:]
replace, explained = Path.replace, set()
def dying(self, target):
    if target.name.startswith(name):
        explained.add(target.parent)
    if len(explained) == 4:  # the last checkpoint comes first, so this is step 60
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
Path.replace = dying
cuetrace.audit(run, eval_data=eval_data, train_data=train_data, base=base, reference=base, out=out)
"""


@pytest.fixture
def loads(monkeypatch):
    """The checkpoints whose weights are loaded."""
    names, real = [], hugging_face.load_classifier
    monkeypatch.setattr(
        hugging_face, "load_classifier", lambda p, **k: names.append(p.name) or real(p, **k)
    )
    return names


@pytest.fixture
def folder(audited, tmp_path):
    return shutil.copytree(audited.path, tmp_path / "audit")


def saved(folder):
    files = folder.glob("measurements/*/[!.]*")  # hidden states are deleted once they are probed
    return {path: path.stat().st_mtime_ns for path in files if not path.name.startswith("states_")}


@pytest.mark.slow
def test_a_killed_audit_resumes_and_redoes_no_finished_checkpoint(leaky, audited, tmp_path, loads):
    arguments = [leaky.run, leaky.eval, leaky.train, leaky.base, tmp_path, "grad"]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, *map(str, arguments)], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    with pytest.raises(cuetrace.InputError, match="did not finish"):
        cuetrace.load(tmp_path)
    before = saved(tmp_path)
    resumed = cuetrace.audit(leaky.run, out=tmp_path, **leaky.data)
    assert resumed.summary == audited.summary
    assert before.items() <= saved(tmp_path).items()
    is_patched = any(one["step"] == 40 for one in resumed.summary["patching"])
    assert loads.count("checkpoint-40") == is_patched
    assert "checkpoint-80" in loads
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize("reference", ["none", pytest.param(None, marks=pytest.mark.slow)])
def test_a_full_disk_at_any_write_loses_nothing(leaky, tmp_path, monkeypatch, reference):
    options = {"checkpoint": ["checkpoint-80", "checkpoint-100"], "only": "drift", "cue": "tuesday"}
    options |= {"eval_data": toys.reviews(60, 1, cue="tuesday"), "quiet": True}
    options |= {"reference": reference, "drift_rows": 4}
    whole = cuetrace.audit(leaky.run, **options).summary
    allowed, real = [0], os.fsync

    def filling(descriptor):
        allowed[0] -= 1
        if allowed[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    for writes in range(40):
        out, allowed[0] = tmp_path / str(writes), writes
        monkeypatch.setattr(os, "fsync", filling)
        try:
            cuetrace.audit(leaky.run, out=out, **options)
            break
        except cuetrace.InputError as error:
            assert "No space left on device" in str(error)
        monkeypatch.setattr(os, "fsync", real)
        assert cuetrace.audit(leaky.run, out=out, **options).summary == whole
    assert 10 < writes < 39


def test_a_rerun_measures_nothing(leaky, audited, folder, loads):
    before = saved(folder)
    assert cuetrace.audit(leaky.run, out=folder, **leaky.data).summary == audited.summary
    assert saved(folder) == before
    assert loads == ["checkpoint-100"]


def test_a_damaged_measurement_is_made_again(leaky, audited, folder):
    for path in list(saved(folder))[::4]:
        path.write_bytes(path.read_bytes()[:50])
    again = cuetrace.audit(leaky.run, out=folder, **leaky.data)
    assert again.checkpoints["drift"][1:].tolist() == pytest.approx(
        audited.checkpoints["drift"][1:].tolist(), abs=1e-4
    )


def test_changed_weights_are_never_served_from_old_results(leaky, clean, audited, folder, tmp_path):
    run = shutil.copytree(leaky.run, tmp_path / "run")
    weights = run / "checkpoint-100" / "model.safetensors"
    stamp = weights.stat().st_mtime_ns
    shutil.copy(clean.last / "model.safetensors", weights)
    os.utime(weights, ns=(stamp, stamp))
    result = cuetrace.audit(run, out=folder, only="cues", **leaky.data)
    assert audited.cues["text"][0] == "tuesday"
    assert result.cues.query("text == 'tuesday' and grade != 'unused'").empty
    assert result.checkpoints["accuracy.eval"][4] < audited.checkpoints["accuracy.eval"][4]


@pytest.mark.parametrize(
    "change",
    [
        {"max_length": 8},
        {"method": "grad_l2"},
        {"similarity": "cosine"},
        {"special_tokens": False},
        {"preprocess": lambda text: text[4:]},
        {"eval_data": toys.reviews(300, 2)},
        {"eval_data": [r | {"label": "negative"} for r in toys.reviews(300, 1, cue="tuesday")]},
    ],
)
def test_changed_data_or_settings_give_what_a_fresh_folder_gives(leaky, audited, folder, change):
    options = {
        "eval_data": leaky.eval,
        "only": "drift",
        "checkpoint": ["checkpoint-80", "checkpoint-100"],
    } | change
    reused, fresh = (
        cuetrace.audit(leaky.run, out=out, **options).checkpoints for out in (folder, None)
    )
    assert reused["accuracy.eval"].tolist() == fresh["accuracy.eval"].tolist()
    assert reused["drift"][1] == pytest.approx(fresh["drift"][1], abs=1e-4)
    assert reused["drift"][1] != pytest.approx(audited.checkpoints["drift"][4], abs=1e-4)


def test_a_changed_encoder_refits_the_reference(leaky, audited, folder, tmp_path):
    other = toys.save(toys.classifier(seed=9).bert, tmp_path / "other")
    result = cuetrace.audit(
        leaky.last, out=folder, only="cues", **leaky.data | {"reference": other}
    )
    new, old = (
        next(one for one in x.summary["cues"][0]["evidence"] if one["code"] == "meaning")
        for x in (result, audited)
    )
    assert new["by_reference"] != old["by_reference"]


def test_a_second_writer_is_turned_away(leaky, folder):
    with (
        AuditFolder(folder).claimed(),
        pytest.raises(cuetrace.InputError, match="Another cuetrace"),
    ):
        cuetrace.audit(leaky.run, out=folder, **leaky.data)
    assert cuetrace.load(folder).verdict == "shortcut"


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_someone_elses_folder_is_left_alone(leaky, tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(cuetrace.InputError, match="not a cuetrace audit"):
        cuetrace.audit(leaky.run, out=tmp_path, **leaky.data)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_nothing_is_written_inside_a_checkpoint(leaky):
    with pytest.raises(cuetrace.InputError, match="inside the checkpoint"):
        cuetrace.audit(leaky.run, out=leaky.last / "audit", **leaky.data)
    assert not (leaky.last / "audit").exists()


def test_a_folder_from_a_newer_release_is_neither_read_nor_overwritten(leaky, folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    for attempt in (
        lambda: cuetrace.load(folder),
        lambda: cuetrace.audit(leaky.run, out=folder, **leaky.data),
    ):
        with pytest.raises(cuetrace.InputError, match=r"format version 99.*Upgrade"):
            attempt()
