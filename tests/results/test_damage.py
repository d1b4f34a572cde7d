"""A damaged file is made again or named, and is never believed."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cuetrace
from cuetrace.results.folder import AuditFolder
from cuetrace.results.measurements import Measurements

LOGITS = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
ROWS = {f"row {index}": {"logits": row} for index, row in enumerate(LOGITS)}


@pytest.fixture
def folder(tmp_path):
    (saved,) = (Path(__file__).parent / "format-1").glob("cells/*/audit-*")
    return shutil.copytree(saved, tmp_path / "audit")


def logits_in(folder):
    return [row["logits"] for row in Measurements(folder).rows("logits").values()]


def test_rows_with_any_part_zeroed_are_missing_until_measured_again(tmp_path):
    Measurements(tmp_path).add_rows("logits", ROWS)
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    for start in range(0, len(whole) - 512, 256):
        file.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        assert logits_in(tmp_path) == []
    Measurements(tmp_path).add_rows("logits", ROWS)
    np.testing.assert_array_equal(logits_in(tmp_path), LOGITS)


def test_rows_saved_with_no_checksum_are_missing(tmp_path):
    table = pa.table({"key": list(ROWS), "logits": list(LOGITS)})
    pq.write_table(table, tmp_path / f"logits-{'0' * 32}.parquet")
    assert logits_in(tmp_path) == []


def test_a_result_with_a_changed_digit_is_missing(tmp_path):
    saved = Measurements(tmp_path)
    saved.add_result("layers", "key", {"accuracy": (0.75, 1)})
    assert saved.result("layers", "key") == {"accuracy": [0.75, 1]}
    (file,) = tmp_path.iterdir()
    file.write_text(file.read_text().replace("0.75", "0.15"))
    assert saved.result("layers", "key") is None


def test_a_damaged_table_of_results_is_named(folder):
    AuditFolder(folder).update(AuditFolder(folder).read())
    file = folder / "rows.parquet"
    assert b"plot" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"plot", b"blot"))
    with pytest.raises(cuetrace.InputError, match=r"rows\.parquet"):
        cuetrace.load(folder)


def test_a_cut_off_manifest_is_mended_by_the_remedy_that_it_gives(folder, leaky, no_report):
    (folder / "manifest.json").write_bytes((folder / "manifest.json").read_bytes()[:90])
    with pytest.raises(cuetrace.InputError, match="run the audit again"):
        cuetrace.load(folder)
    options = {"only": "drift", "drift_rows": 4, "quiet": True}
    again = cuetrace.audit(leaky.last, eval_data=leaky.eval, out=folder, **options)
    assert cuetrace.load(folder).summary == again.summary


def test_someone_elses_broken_manifest_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text("{")
    with pytest.raises(cuetrace.InputError, match="not a cuetrace audit"):
        AuditFolder(tmp_path).check_writable()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_page_is_written_when_the_figures_abort(folder):
    command = 'ulimit -c 0 -v 16000000; exec "$0" -m cuetrace report "$1"'
    done = subprocess.run(
        ["bash", "-c", command, sys.executable, folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "charts could not be drawn" in done.stderr
    assert "tuesday" in done.stdout
    assert "tuesday" in (folder / "report.html").read_text()
