"""Folders of every released format open whole. The fixtures are never regenerated.

`format-1` is a study with one audit in it, less its weights, measurements and drawings.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import cuetrace
from cuetrace.results.folder import AuditFolder


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "study")


def keeps(saved, loaded):
    """Whether everything saved is still there. A later release may have added keys."""
    if isinstance(saved, dict):
        return all(key in loaded and keeps(value, loaded[key]) for key, value in saved.items())
    if isinstance(saved, list):
        return len(saved) == len(loaded) and all(map(keeps, saved, loaded))
    return saved == loaded


def test_a_version_1_audit_opens_whole(study, command, leaky):
    (folder,) = study.glob("cells/*/audit-*")
    result = cuetrace.load(folder)
    assert keeps(json.loads((folder / "summary.json").read_text()), result.summary)
    assert (result.verdict, result.cues["text"][0]) == ("shortcut", "tuesday")
    assert (len(result.checkpoints), len(result.predictions)) == (3, 660)
    assert not result.groups.empty
    assert not result.layers.empty
    assert command("report", folder).status == 0
    assert command("repair", folder, "--train", leaky.train, "--out", "new.csv").status == 0
    assert "tuesday" in command("compare", folder, folder).out


def test_a_version_1_study_opens_and_a_newer_one_is_refused(study, command):
    assert command("report", study).status == 0
    assert "1 of 1 audits finished" in (study / "report.html").read_text()
    index = study / "study.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format_version": 2}))
    assert "Upgrade cuetrace" in command("report", study).err


def test_a_read_only_folder_is_a_clear_error():
    me = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o555)
        os.seteuid(me or 65534)  # root may write anywhere
        try:
            with (
                pytest.raises(cuetrace.InputError, match="Permission denied"),
                AuditFolder(Path(name, "audit")).claimed(),
            ):
                pass
        finally:
            os.seteuid(me)
