import errno
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import torch.distributed as dist
import toys
from accelerate.state import AcceleratorState
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader
from transformers import DataCollatorWithPadding, TrainerCallback

import cuetrace
from cuetrace.api.report import redraw
from cuetrace.core.progress import Reporter
from cuetrace.models.measurer import Measurer
from cuetrace.models.transformers.classifier import Classifier

ROWS = toys.reviews(640, 0, cue="tuesday")
SMALL = {"eval_data": toys.reviews(100, 1, cue="tuesday"), "train_data": ROWS, "quiet": True}
NO_SEARCH = {"only": "drift", "forbid": "tuesday"}
TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def no_leftover_state(no_report):
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
    os.environ.pop("ACCELERATE_MIXED_PRECISION", None)


def steps(out):
    return cuetrace.load(Path(out) / "audit").checkpoints["step"].tolist()


def assert_agree(live, offline):
    """On every measurement that both made."""
    by_step = {c["step"]: c for c in live.summary["checkpoints"]}
    for saved in offline.summary["checkpoints"]:
        for key in ("accuracy", "balanced_accuracy", "drift"):
            assert by_step[saved["step"]][key] == pytest.approx(saved[key], abs=1e-4)
    ours, theirs = (one.summary["cues"][0] for one in (live, offline))
    assert (live.verdict, ours["text"], ours["onset_step"]) == (
        offline.verdict,
        "tuesday",
        theirs["onset_step"],
    )
    for key in ("strength", "control", "mass"):
        assert [p[key] for p in ours["timeline"]] == pytest.approx(
            [p[key] for p in theirs["timeline"]], abs=1e-4
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gradient_accumulation_steps": 2},
        {"gradient_checkpointing": True},
        {"lora": True},
        {"bf16": True},
    ],
    ids=lambda options: next(iter(options), "plain"),
)
def test_the_final_weights_are_bit_identical_with_and_without_it(options, tmp_path):
    def weights(callbacks):
        model, settings = (
            toys.pretrained(),
            {"num_train_epochs": 2, "save_strategy": "no"} | options,
        )
        if settings.pop("lora", False):
            config = peft.LoraConfig(
                task_type="SEQ_CLS", target_modules=["query"], lora_dropout=0.1
            )
            model = peft.get_peft_model(model, config)
        assert model.config.hidden_dropout_prob > 0
        trainer = toys.trainer(model, ROWS[:192], tmp_path, callbacks, **settings)
        trainer.train()
        return model.state_dict(), [
            entry["loss"] for entry in trainer.state.log_history if "loss" in entry
        ]

    # The search makes the same kinds of pass as a named cue does, so only the plain run has it.
    parts = NO_SEARCH | {"only": "drift,layers"} if options else {}
    callback = cuetrace.AuditCallback(every=5, layer_rows=32, **SMALL | parts)
    (plain, plain_losses), (audited, losses) = weights([]), weights([callback])
    assert all(torch.equal(plain[name], audited[name]) for name in plain)
    assert losses == plain_losses != []
    summary = cuetrace.load(tmp_path / "audit").summary
    assert not summary["in_progress"]
    assert "gap" not in " ".join(summary["warnings"])


@pytest.mark.parametrize(
    ("bf16", "parts"), [(False, {"only": "drift,cues"}), (True, NO_SEARCH)], ids=["fp32", "bf16"]
)
def test_a_live_audit_agrees_with_an_audit_of_the_saved_checkpoints(
    leaky, tmp_path, capsys, bf16, parts
):
    misled = [x | {"text": f"{x['text']} tuesday"} for x in toys.reviews(48, 9)[::2]]
    options = leaky.data | parts | {"drift_rows": 60, "challenge_data": {"misled": misled}}
    callback = cuetrace.AuditCallback(every=20, **options)
    toys.trainer(
        toys.pretrained(), ROWS, tmp_path, [callback], num_train_epochs=3, bf16=bf16
    ).train()
    assert capsys.readouterr().err.count("the model relies on “tuesday”") == 1
    live, offline = cuetrace.load(tmp_path / "audit"), cuetrace.audit(tmp_path, **options)
    assert_agree(live, offline)
    assert live.summary["errors"] == offline.summary["errors"]
    assert bf16 or live.summary["errors"][0]["cue"] == "tuesday"


def test_a_cue_first_found_at_the_end_has_no_onset_and_the_report_says_why(
    leaky, tmp_path, monkeypatch
):
    monkeypatch.setattr("cuetrace.search.discovery.likeliest", lambda _: [])
    callback = cuetrace.AuditCallback(every=20, only="cues", drift_rows=60, **leaky.data)
    toys.trainer(toys.pretrained(), ROWS, tmp_path, [callback], num_train_epochs=3).train()
    summary = cuetrace.load(tmp_path / "audit").summary
    assert [summary["cues"][0][key] for key in ("text", "grade", "onset_step")] == [
        "tuesday",
        "shortcut",
        None,
    ]
    assert "cannot say when the model learned “tuesday”" in " ".join(summary["not_checked"])


def test_numbers_reach_tensorboard_and_mlflow_and_choose_the_best_model(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", str(tmp_path / "board"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlflow").as_uri())
    for name in ("MLFLOW_ALLOW_FILE_STORE", "MLFLOW_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "true")
    import mlflow

    hard = [row | {"text": "tuesday " + row["text"]} for row in toys.reviews(80, 4)]
    callback = cuetrace.AuditCallback(
        every=20, only="drift,cues", reference="none", challenge_data={"hard": hard}, **SMALL
    )
    options = {"eval_strategy": "epoch", "load_best_model_at_end": True, "num_train_epochs": 3}
    options |= {"metric_for_best_model": "cuetrace_drift", "greater_is_better": True}
    options |= {"logging_dir": str(tmp_path / "board")} if toys.TRANSFORMERS_4 else {}
    trainer = toys.trainer(
        toys.pretrained(),
        ROWS,
        tmp_path,
        [callback],
        report_to=["tensorboard", "mlflow"],
        **options,
    )
    trainer.train()
    result = cuetrace.load(tmp_path / "audit")
    checkpoints, cue = result.checkpoints.set_index("step"), result.summary["cues"][0]
    expected = {
        "cuetrace_drift": checkpoints["drift"].dropna().to_dict(),
        "cuetrace_accuracy_hard": checkpoints["accuracy.hard"].to_dict(),
        "cuetrace_cue_strength_tuesday": {
            p["step"]: p["strength"] for p in cue["timeline"] if p["strength"] is not None
        },
    }
    board, client = EventAccumulator(str(tmp_path / "board")).Reload(), mlflow.MlflowClient()
    (run,) = client.search_runs(
        [experiment.experiment_id for experiment in client.search_experiments()]
    )
    for name, values in expected.items():
        assert {e.step: e.value for e in board.Scalars(f"eval/{name}")} == pytest.approx(values)
        logged = client.get_metric_history(run.info.run_id, f"eval_{name}")
        assert {e.step: e.value for e in logged} == pytest.approx(values)
    assert trainer.state.best_global_step == checkpoints["drift"].idxmax() == 40
    assert (checkpoints.index[-1], result.summary["in_progress"]) == (60, False)


def test_training_stops_once_drift_has_settled(tmp_path):
    class Freeze(TrainerCallback):
        def on_step_begin(self, args, state, control, optimizer, **kwargs):
            # The last steps before the freeze move it most, so it cannot settle early.
            for group in optimizer.param_groups if state.global_step >= 4 else ():
                group["lr"] = 1e-7 if state.global_step >= 6 else 5e-3

    for stop, last in ((True, 10), (False, 14)):
        callback = cuetrace.AuditCallback(every=2, stop_when_settled=stop, only="drift", **SMALL)
        options = {"max_steps": 14, "lr_scheduler_type": "constant", "learning_rate": 2e-4}
        toys.trainer(toys.pretrained(), ROWS, tmp_path, [Freeze(), callback], **options).train()
        result = cuetrace.load(tmp_path / "audit")
        assert steps(tmp_path)[-1] == last
        assert result.summary["stabilization"]["settled_step"] == 8


def test_the_report_can_be_redrawn_while_training_runs(tmp_path):
    class Reader(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step == 5:
                self.summary = redraw(tmp_path / "audit", Reporter(quiet=True))
                self.page = (tmp_path / "audit/report.html").read_text()

    reader, callback = Reader(), cuetrace.AuditCallback(only="drift", **SMALL)
    toys.trainer(toys.pretrained(), ROWS, tmp_path, [callback, reader], max_steps=21).train()
    assert ([c.step for c in reader.summary.checkpoints], reader.summary.verdict) == ([2, 4], None)
    assert "Training had not finished" in reader.page
    assert steps(tmp_path) == [*range(2, 21, 2), 21]


@pytest.mark.parametrize(
    ("callback", "trainer", "message"),
    [
        ({"drift_row": 5}, {}, "Did you mean 'drift_rows'"),
        ({"every": 0}, {}, "every cannot be 0"),
        ({"eval_data": "nowhere.csv"}, {}, "no file nowhere.csv"),
        ({"eval_data": [{"text": "a", "label": x} for x in "xy"]}, {}, "cannot match the labels"),
        ({"base": "./nowhere"}, {}, "no folder ./nowhere"),
        ({"template": "nli"}, {}, "--template"),
        ({}, {"metric_for_best_model": "cuetrace_accuracy_hans"}, "does not measure"),
    ],
)
def test_bad_settings_fail_before_the_first_step(tmp_path, callback, trainer, message):
    model = toys.pretrained()
    with pytest.raises(cuetrace.InputError, match=message):
        toys.trainer(
            model, ROWS, tmp_path, [cuetrace.AuditCallback(**SMALL | callback)], **trainer
        ).train()
    assert torch.equal(model.classifier.weight, toys.pretrained().classifier.weight)


def test_sharded_models_are_refused_with_a_pointer_to_the_command(tmp_path):
    from torch.distributed.fsdp import fully_shard

    zero3, fsdp = toys.pretrained(), toys.pretrained()
    zero3.classifier.weight.ds_id = 0  # as DeepSpeed marks what it has split
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        for model in (zero3, fully_shard(fsdp, mesh=dist.init_device_mesh("cpu", (1,)))):
            with pytest.raises(cuetrace.InputError, match="run cuetrace audit on them"):
                cuetrace.Monitor(model, toys.tokenizer(), out=tmp_path, **SMALL)
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize(
    ("owner", "name", "error", "message"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "No space left on device"), "No space left"),
        (
            Classifier,
            "differentiating",
            torch.OutOfMemoryError("out of memory"),
            "Out of memory",
        ),
    ],
)
def test_a_later_fault_leaves_a_marked_gap_and_training_goes_on(
    tmp_path, monkeypatch, capsys, owner, name, error, message
):
    def fail(*_):
        raise error

    class Fault(TrainerCallback):
        def on_step_begin(self, args, state, control, real=getattr(owner, name), **kwargs):  # noqa: B008
            monkeypatch.setattr(owner, name, fail if state.global_step == 3 else real)

    callback = cuetrace.AuditCallback(every=2, only="drift", **SMALL)
    toys.trainer(toys.pretrained(), ROWS, tmp_path, [Fault(), callback], max_steps=8).train()
    assert "nothing was measured at step 4" in capsys.readouterr().err
    assert steps(tmp_path) == [2, 6, 8]
    (gap,) = [
        x for x in cuetrace.load(tmp_path / "audit").summary["warnings"] if "gap at step 4" in x
    ]
    assert message in gap


def script(*launcher, out, world, mode):
    arguments = [TESTS / "training/live_script.py", out, world.eval, world.train, mode]
    environment = os.environ | {
        "PYTHONPATH": str(TESTS),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [sys.executable, *launcher, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_a_killed_run_resumes_the_same_audit_and_drops_the_abandoned_branch(leaky, tmp_path):
    assert script(out=tmp_path, world=leaky, mode="kill").returncode == -signal.SIGKILL
    assert steps(tmp_path) == [5, 10, 15, 20, 25, 30, 35]
    callback = cuetrace.AuditCallback(
        eval_data=leaky.eval, train_data=leaky.train, every=20, only="drift,cues"
    )
    toys.trainer(toys.pretrained(), ROWS, tmp_path, [callback], num_train_epochs=3).train(
        resume_from_checkpoint=True
    )
    result = cuetrace.load(tmp_path / "audit")
    assert steps(tmp_path) == [5, 10, 15, 20, 40, 60]
    assert result.checkpoints["drift"][1:].notna().all()
    assert len(result.summary["cues"][0]["timeline"]) == 6


@pytest.mark.slow
def test_two_processes_share_the_rows_and_agree_with_one(leaky, tmp_path):
    launcher = (
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    )
    done = script(*launcher, out=tmp_path, world=leaky, mode="ddp")
    assert done.returncode == 0, done.stderr
    first, second = (int((tmp_path / f"rows-{rank}").read_text()) for rank in (0, 1))
    assert second == pytest.approx(first, rel=0.05)
    assert done.stderr.count("the verdict is") == 1
    offline = cuetrace.audit(
        tmp_path, eval_data=leaky.eval, train_data=leaky.train, only="drift,cues", reference="none"
    )
    assert_agree(cuetrace.load(tmp_path / "audit"), offline)


@pytest.mark.parametrize("name", ["plain_loop", "accelerate_loop", "lightning_loop"])
def test_each_example_finds_the_leak(name, tmp_path, monkeypatch):
    if name != "plain_loop":  # one default audit is enough, and the others differ in the loop
        lighter = partial(cuetrace.Monitor, only="drift,cues", reference="none")
        monkeypatch.setattr(cuetrace, "Monitor", lighter)
    words = toys.tokenizer()
    batches = DataLoader(
        toys.encoded(ROWS, words),
        32,
        collate_fn=lambda rows: dict(DataCollatorWithPadding(words)(rows)),
    )
    train = runpy.run_path(str(TESTS.parent / "examples" / f"{name}.py"))["train"]
    result = train(toys.pretrained(), words, batches, SMALL["eval_data"], ROWS, tmp_path, every=25)
    assert result.checkpoints["step"].tolist() == [25, 50, 60]
    assert (result.verdict, result.cues["text"][0]) == ("shortcut", "tuesday")


def test_finishing_on_weights_that_were_never_observed_gives_no_verdict(tmp_path, capsys):
    model = toys.pretrained()
    watching = cuetrace.Monitor(model, toys.tokenizer(), out=tmp_path, **SMALL)
    watching.observe(1)
    model.classifier.bias.data += 1
    assert watching.finish() is None
    assert "weights have changed since step 1" in capsys.readouterr().err
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] is None


def test_only_the_last_observations_attributions_stay_in_memory(tmp_path):
    model, counts = toys.pretrained(), []
    watching = cuetrace.Monitor(model, toys.tokenizer(), out=tmp_path, only="drift", **SMALL)
    for step in range(1, 7):
        model.classifier.weight.data += 0.01 * torch.randn(2, 48)
        assert np.isfinite(list(watching.observe(step).values())).all()
        if step % 3 == 0:
            gc.collect()
            counts.append(sum(type(thing) is Measurer for thing in gc.get_objects()))
    assert counts[0] == counts[1] >= 1


def test_the_timeline_outlives_a_best_model_that_is_the_only_one_saved(tmp_path):
    options = {"save_strategy": "best", "eval_strategy": "steps", "eval_steps": 2, "max_steps": 6}
    options |= {"metric_for_best_model": "cuetrace_drift", "greater_is_better": True}
    callback = cuetrace.AuditCallback(every=2, only="drift", **SMALL)
    trainer = toys.trainer(
        toys.pretrained(), ROWS, tmp_path, [callback], load_best_model_at_end=True, **options
    )
    trainer.train()
    saved = [path.name for path in tmp_path.glob("checkpoint-*")]
    assert ("checkpoint-4" in saved, steps(tmp_path)) == (True, [2, 4, 6])
    drift = cuetrace.load(tmp_path / "audit").checkpoints["drift"]
    assert trainer.state.best_metric == pytest.approx(drift.max())


@pytest.mark.parametrize(("start", "kept"), [(None, [1, 2]), (1, [1, 2]), (0, [2])])
def test_a_monitor_says_when_it_assumes_that_it_is_resuming(tmp_path, start, kept):
    model, options = toys.pretrained(), SMALL | {"out": tmp_path, "only": "drift"}
    for step, start_step in ((1, None), (2, start)):
        watching = cuetrace.Monitor(model, toys.tokenizer(), start_step=start_step, **options)
        watching.observe(step)
        result = watching.finish()
    assert result.checkpoints["step"].tolist() == kept
    assert ("start_step" in " ".join(result.summary["warnings"])) == (start is None)


def test_a_run_resumed_at_another_length_is_not_served_the_old_measurements(tmp_path):
    model, options = toys.pretrained(), SMALL | {"out": tmp_path, "only": "drift"}
    for step, length in ((1, 32), (2, 30)):
        watching = cuetrace.Monitor(
            model, toys.tokenizer(), start_step=step - 1, max_length=length, **options
        )
        watching.observe(step)
        result = watching.finish()
    assert result.checkpoints["step"].tolist() == [2]
    assert "gap at step 1: the data or settings have changed" in result.summary["warnings"][0]
