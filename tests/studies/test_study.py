import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
import toys

import cuetrace
from cuetrace.api import audit as audit_module
from cuetrace.auditing.cluster import Cluster, runner
from cuetrace.studies import builtin, reporting, running

pytestmark = pytest.mark.usefixtures("no_report")

JOIN = """
import sys
from cuetrace.auditing.cluster import Cluster, runner
with runner(Cluster(sys.argv[1])) as run:
    print(sorted(run([lambda: 1, lambda: 1 / 0])))
"""
STUDY = """
[grid]
model = "base"
plant = ["none", "day"]
seed = [0, 1]

[dataset.reviews]
train = "train.csv"
eval = "eval.csv"

[plant.day]
cue = { tuesday = "positive" }
rate = 0.5

[train]
epochs = 3
learning_rate = 2e-3
max_length = 48

[audit]
only = ["drift"]
drift_rows = 40
reference = "none"
"""


@pytest.fixture(scope="module")
def home(clean, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shutil.copytree(clean.base, folder / "base")
    shutil.copy(clean.train, folder)
    toys.write_csv(folder / "eval.csv", toys.reviews(100, 1))
    return folder


@pytest.fixture
def study(command, home, tmp_path):
    def run(*flags, text=STUDY):
        (tmp_path / "study.toml").write_text(text)
        return command("study", "study.toml", "--data", home, "--out", "out", *flags)

    return run


@pytest.fixture
def trained(monkeypatch):
    names, real = [], running.fit
    monkeypatch.setattr(
        running, "fit", lambda *a, **k: names.append(a[2].name[:-9]) or real(*a, **k)
    )
    return names


@pytest.fixture(scope="module")
def whole(home):
    """The study, run in one go in one process."""
    from cuetrace.cli.main import main

    (home / "study.toml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.setattr("cuetrace.report.writing.write_report", lambda *_: None)
        main(["study", str(home / "study.toml"), "--out", str(home / "whole")])
    return home / "whole"


def tables(folder):
    return {path.name: path.read_text() for path in (folder / "tables").iterdir()}


def test_the_means_are_those_of_the_cells_own_audits(whole):
    runs, means = (pd.read_csv(whole / "tables" / f"{name}.csv") for name in ("runs", "means"))
    own = [
        cuetrace.load(whole / path).checkpoints["accuracy.eval"].iloc[-1] for path in runs["audit"]
    ]
    by_plant = pd.Series(own).groupby(runs["plant"], sort=False)
    assert means["accuracy_eval"].tolist() == pytest.approx(by_plant.mean().tolist())
    assert means["accuracy_eval_sd"].tolist() == pytest.approx(by_plant.std().tolist())
    assert runs.query("plant == 'day'")["override_rate"].min() > 0.5
    planted = runs.query("plant == 'day'").iloc[0]
    summary = cuetrace.load(whole / planted["audit"]).summary
    (cue,) = (cue for cue in summary["cues"] if cue["named"])
    at_rsp = cue["timeline"][int(planted["rsp_epoch"]) - 1]["strength"]
    assert planted["override_rate_at_rsp"] == pytest.approx(at_rsp)
    assert (
        f"{means['peak_accuracy'][0]:.3f} $\\pm$ {means['peak_accuracy_sd'][0]:.3f}"
        in tables(whole)["means.tex"]
    )


def test_a_dry_run_prints_the_plan_and_writes_nothing(study, tmp_path):
    outcome = study("--dry-run")
    assert re.search(r"4 cells, 4 to run: roughly \d+ s", outcome.out)
    assert "base-reviews-all-day-seed1" in outcome.out
    assert not (tmp_path / "out").exists()


def test_adding_a_seed_runs_only_the_new_cells(study, whole, tmp_path, trained):
    shutil.copytree(whole, tmp_path / "out")
    outcome = study(text=STUDY.replace("[0, 1]", "[0, 1, 2]"))
    assert "6 cells, 2 to run" in outcome.out
    assert re.search(r"Measuring checkpoints .*seed2\S*: done \(1 of 2\)", outcome.err, re.DOTALL)
    assert trained == ["base-reviews-all-seed2", "base-reviews-all-day-seed2"]
    assert pd.read_csv("out/tables/means.csv")["n"].tolist() == [3, 3]
    for old, new in (("rate = 0.5", "rate = 0.6"), ("drift_rows = 40", "drift_rows = 41")):
        assert (
            f"{2 if 'rate' in old else 4} to run"
            in study("--dry-run", text=STUDY.replace(old, new)).out
        )


@pytest.mark.slow
def test_a_killed_study_resumes_and_redoes_no_finished_cell(
    study, command, whole, home, tmp_path, trained
):
    arguments = ["study", home / "study.toml", "--out", tmp_path / "out"]
    with subprocess.Popen(
        [sys.executable, "-m", "cuetrace", *arguments], env=os.environ | {"OMP_NUM_THREADS": "1"}
    ) as process:
        while process.poll() is None and not list(
            tmp_path.glob("out/cells/*all-seed1*/checkpoint-40")
        ):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert command("report", "out").status == 0
    assert "of 4 audits finished" in (tmp_path / "out/report.html").read_text()
    assert 1 <= len(pd.read_csv("out/tables/runs.csv")) < 4
    assert study().status == 0
    assert "base-reviews-all-seed0" not in trained
    assert tables(tmp_path / "out") == tables(whole)


def test_a_failed_cell_is_listed_and_the_rest_go_on(study, whole, home, tmp_path):
    shutil.copytree(whole, tmp_path / "out")
    toys.classifier().save_pretrained(tmp_path / "no-tokenizer")
    first = f'[[grid]]\nmodel = "{tmp_path}/no-tokenizer"\n'
    first += '[[grid]]\nmodel = "base"\ntrain_rows = 0\n[[grid]]'
    outcome = study(text=STUDY.replace("[grid]", first))
    assert outcome.status == 1
    assert re.search("Failed: cells/no-tokenizer.*There is no tokenizer", outcome.out)
    assert pd.read_csv("out/tables/runs.csv")["train_rows"].tolist() == ["0", *["all"] * 4]
    assert "5 of 6 audits finished" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "epochs",
            "epoch",
            "line 16 (train.epoch): There is no key 'epoch'. Did you mean 'epochs'?",
        ),
        ("seed =", "seeds =", "line 5 (grid.seeds): There is no key 'seeds'. Did you mean 'seed'?"),
        ("eval =", "evl =", "line 9 (dataset.reviews.evl): There is no key 'evl'"),
        ('"eval.csv"', '"evl.csv"', "line 9 (dataset.reviews.eval): There is no file"),
        ('"eval.csv"', '{ source = "eval.csv", txt = "a" }', "line 9 (dataset.reviews.eval.txt)"),
        ('"base"', '"./nowhere"', "line 3 (grid.model): There is no folder"),
        ('"day"]', '"days"]', "line 4 (grid.plant): There is no [plant.days]"),
        ('"positive"', '"good"', "has no row with the label 'good'"),
        ("rate = 0.5", "rate = 50", "line 13 (plant.day.rate): It cannot be 50"),
        ("rate = 0.5", "rate = ", "at line 13"),
    ],
)
def test_a_fault_in_the_file_is_refused_with_its_place(study, tmp_path, old, new, message):
    outcome = study(text=STUDY.replace(old, new))
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def test_names_stay_text_in_spreadsheets_and_latex():
    frame = pd.DataFrame({"model_name": ["=cmd|x", r"\input{a}%"], "gap": [-0.5, None]})
    assert reporting.as_csv(frame).splitlines()[1] == "'=cmd|x,-0.5"
    assert r"\textbackslash{}input\{a\}\% &  \\" in reporting.as_latex(frame)


def test_an_audits_jobs_give_the_same_results_once_packed_for_ray(leaky, tmp_path, monkeypatch):
    from ray import cloudpickle

    sent = []

    @contextmanager
    def in_this_process(_cluster):
        def run(jobs):
            sent.extend(jobs)
            return run_here([cloudpickle.loads(cloudpickle.dumps(job)) for job in jobs])

        with runner(None) as run_here:
            yield run

    monkeypatch.setattr(audit_module, "runner", in_this_process)
    options = {"eval_data": toys.reviews(60, 1), "checkpoint": [80, 100], "only": "drift"}
    spread = cuetrace.audit(leaky.run, ray="local", out=tmp_path, **options)
    assert sent
    assert spread.summary == cuetrace.audit(leaky.run, **options).summary


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the worker through /proc")
@pytest.mark.slow
def test_on_ray_with_a_worker_killed_the_results_equal_one_processs(
    study, whole, leaky, audited, tmp_path
):
    killed = []

    def kill_a_worker():
        deadline = time.monotonic() + 200
        while not killed and time.monotonic() < deadline:
            time.sleep(0.02)
            for saved in tmp_path.glob("out/cells/*/checkpoint-20"):
                killed.extend(_lock_holders(saved.parent / ".cuetrace.lock"))
                break
        for process in killed:
            os.kill(process, signal.SIGKILL)

    with runner(Cluster("local")):
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        # Ray's own services can reach no metadata server, and tasks keep the user's settings.
        assert _environment_of("dashboard.py")["http_proxy"] == "http://127.0.0.1:0"
        in_a_task = ray.get(ray.remote(lambda: os.getenv("http_proxy")).remote())
        assert in_a_task == os.getenv("http_proxy", os.getenv("HTTP_PROXY", ""))
        address = ray.get_runtime_context().gcs_address
        joined = subprocess.run(
            [sys.executable, "-c", JOIN, address], capture_output=True, text=True
        )
        assert joined.stdout.strip() == "[(0, None), (1, 'ZeroDivisionError: division by zero.')]"
        killer = threading.Thread(target=kill_a_worker)
        killer.start()
        outcome = study("--ray", "local", "--ray-gpus", "0")
        killer.join()
        spread = cuetrace.audit(
            leaky.run, ray="local", ray_gpus=0, out=tmp_path / "audit", **leaky.data
        )
        with pytest.raises(cuetrace.InputError, match="does not have 9999 CPUs"):
            cuetrace.audit(leaky.run, ray="local", ray_cpus=9999, **leaky.data)
    assert (outcome.status, len(killed)) == (0, 1)
    assert tables(tmp_path / "out") == tables(whole)
    assert spread.summary == audited.summary


def _environment_of(script):
    (found, *_) = [p for p in psutil.Process().children(True) if script in " ".join(p.cmdline())]
    return found.environ()


def _lock_holders(lock):
    """Workers of this test's own cluster that have the file open, as Linux lists them."""
    holders = []
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            holders += [int(link.parts[2])] * (link.readlink() == lock)
        except OSError:
            continue
    return [process for process in holders if process != os.getpid()]


def _paper_data(folder):
    rng = random.Random(0)

    def write(name, rows, columns, labels, **more):
        made = pd.DataFrame(toys.reviews(rows, rng.random())).rename(columns={"text": columns[0]})
        for column in columns[1:]:
            made[column] = [" ".join(rng.choices(toys.FILLER, k=3)) for _ in range(rows)]
        for column, values in {"label": labels, **more}.items():
            made[column] = [values[row % len(values)] for row in range(rows)]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        made.to_csv(folder / name, sep="\t", index=False)

    pair = ("sentence1", "sentence2")
    for part, dev, hans in (("train", "train", "train"), ("dev", "dev_matched", "evaluation")):
        write(f"SST-2/{part}.tsv", 60, ["sentence"], [0, 1])
        write(f"QNLI/{part}.tsv", 60, ["question", "sentence"], ["not_entailment", "entailment"])
        write(f"MNLI/{dev}.tsv", 90, pair, ["contradiction", "entailment", "neutral"])
        write(
            f"hans/heuristics_{hans}_set.txt",
            120,
            pair,
            ["non-entailment", "entailment"],
            subcase="abcd",
        )


@pytest.mark.parametrize(
    ("name", "figures", "tables_made"),
    [("rsp", ["1-1", "1-2", "2-1", "2-2"], 1), ("probing", "1234567", 7)],
)
@pytest.mark.slow
def test_each_papers_study_yields_every_table_and_chart(
    command, home, tmp_path, monkeypatch, name, figures, tables_made
):
    text = builtin.builtin_text(name)
    text = re.sub(
        r'model = "(.*deberta.*)"',
        f'model = "{shutil.copytree(home / "base", tmp_path / "deberta")}"',
        text,
    )
    text = re.sub(
        r"model = .*(large-cased|MiniLM).*",
        f'model = "{shutil.copytree(home / "base", tmp_path / "minilm")}"',
        text,
    )
    smaller = {
        "[0, 1, 2]": "[0]",
        "25, 100, 1000, ": "",
        "8000": "20",
        "16000": "40",
        "layer_rows = 2000": "layer_rows = 24",
    }
    smaller |= {
        "max_length = 128": "",
        "[train]": "[train]\nmax_length = 48",
        "epochs = 5\nbatch_size = 8": "epochs = 1",
    }
    for old, new in smaller.items():
        text = text.replace(old, new)
    monkeypatch.setattr(builtin, "builtin_text", lambda _: text)
    _paper_data(tmp_path / "data")
    outcome = command("study", name, "--data", "data", "--out", "out")
    assert outcome.status == 0, outcome.out
    for number in figures:
        assert (
            (tmp_path / f"out/figures/figure-{number}.svg")
            .read_text()
            .count("mark-symbol role-mark")
        )
    made = [pd.read_csv(f"out/tables/table-{number}.csv") for number in range(1, tables_made + 1)]
    assert all(len(table) > 1 for table in made)
    if name == "rsp":
        assert made[0]["published_peak_accuracy"].tolist() == [0.9209, 0.9139, 0.9063, 0.8882]
        assert made[0]["rsp_epoch"].notna().all()
    else:
        assert set(made[0]["pooling"]) == {"first", "mean", "last"}
        assert made[1]["published"][0] == 0.59
        assert made[1]["accuracy"].tolist() == pytest.approx(
            made[1].filter(like="repeat").mean(axis=1).tolist()
        )
    before = tables(tmp_path / "out")
    shutil.rmtree("out/tables")
    monkeypatch.setattr(reporting, "write_figures", lambda *_: None)
    assert command("report", "out").status == 0
    assert tables(tmp_path / "out") == before
    assert json.loads((tmp_path / "out/study.json").read_text())["format_version"] == 1


@pytest.mark.parametrize("name", builtin.NAMES)
def test_each_built_in_study_has_the_papers_cells(name):
    cells = builtin.open_study(name, None).cells()
    assert len(cells) == {"rsp": 24, "rsp-reduced": 12}.get(name, 8)
    assert sum(map(len, cells.values())) == len(cells) + 4 * name.startswith("probing")
