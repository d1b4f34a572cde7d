import json
import os
import shutil

import pytest
import toys

import cuetrace
from cuetrace import InputError
from cuetrace.models.transformers.runs import find_run


@pytest.fixture
def run(leaky, tmp_path):
    return shutil.copytree(leaky.run, tmp_path / "run")


def test_checkpoints_are_in_step_order_with_their_learning_rates(leaky):
    found = find_run(leaky.run)
    assert [c.step for c in found.checkpoints] == [20, 40, 60, 80, 100]
    assert [c.epoch for c in found.checkpoints] == [1, 2, 3, 4, 5]
    rates = [c.learning_rate for c in found.checkpoints]
    assert rates == pytest.approx([1.6e-3, 1.2e-3, 0.8e-3, 0.4e-3, 0], abs=3e-5)
    assert found.opening_learning_rate == pytest.approx(2e-3, rel=0.02)


def test_a_rotated_checkpoint_is_a_reported_gap(run):
    shutil.rmtree(run / "checkpoint-40")
    assert "between steps 20 and 60" in find_run(run).notes[0]


def test_two_runs_in_one_folder_are_refused(run, clean):
    shutil.copytree(clean.run / "checkpoint-40", run / "checkpoint-40", dirs_exist_ok=True)
    with pytest.raises(InputError, match="different training runs"):
        find_run(run)


def test_two_architectures_in_one_folder_are_refused(run):
    toys.save(toys.classifier(labels="abc"), run / "checkpoint-40")
    with pytest.raises(InputError, match="different models"):
        find_run(run)


def test_a_cut_off_weights_file_is_named_and_can_be_passed_over(run):
    weights = run / "checkpoint-60" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"checkpoint-60.model\.safetensors is cut off"):
        find_run(run)
    assert len(find_run(run, ["checkpoint-40", "checkpoint-80"]).checkpoints) == 2


def save_as(checkpoint, folder):
    folder.mkdir(exist_ok=True)
    for name in ("model.safetensors", "config.json"):
        shutil.copy(checkpoint / name, folder)


def steps(run, *named):
    return [one.step for one in find_run(run, named).checkpoints]


@pytest.mark.parametrize("place", [".", "final"])
def test_the_run_ends_with_the_checkpoint_that_was_saved(run, place):
    save_as(run / "checkpoint-40", run / place)
    assert steps(run) == [20, 40]
    (note,) = find_run(run).notes
    assert "saved model is checkpoint-40, so the verdict is on that" in note


def test_a_saved_model_that_leaks_is_condemned_though_the_last_checkpoint_is_clean(
    run, leaky, clean
):
    save_as(clean.last, run / "checkpoint-100")
    save_as(run / "checkpoint-80", run)
    summary = cuetrace.audit(run, only="cues", **leaky.data).summary
    assert (summary["verdict"], summary["checkpoints"][-1]["step"]) == ("shortcut", 80)


def test_the_saved_config_holds(run):
    save_as(run / "checkpoint-100", run)
    assert find_run(run).checkpoints[-1].path == run / "checkpoint-100"
    toys.classifier(labels=("bad", "good")).config.save_pretrained(run)
    assert (find_run(run).checkpoints[-1].path, steps(run)[-1]) == (run, 100)


def test_a_saved_model_that_is_no_checkpoint_gets_the_verdict(run, clean):
    save_as(clean.last, run)
    data = {"eval_data": clean.eval, "only": "drift", "drift_rows": 4, "quiet": True}
    saved, expected = (
        cuetrace.audit(one, tokenizer=clean.last, **data).predictions for one in (run, clean.last)
    )
    assert saved["predicted"].equals(expected["predicted"])
    state = json.loads((run / "checkpoint-100/trainer_state.json").read_text())
    (run / "trainer_state.json").write_text(json.dumps(state | {"global_step": 120, "epoch": 6}))
    assert steps(run) == [20, 40, 60, 80, 100, 120]


def test_a_saved_model_that_is_older_than_the_checkpoints_is_refused(run, clean):
    save_as(clean.last, run)
    os.utime(run / "model.safetensors", (0, 0))
    with pytest.raises(InputError, match=r"left from earlier training.*--checkpoint \."):
        find_run(run)
    assert find_run(run, ["."]).checkpoints[0].path == run


def train(folder, cue=None, resume=None, **options):
    """With the Trainer's default of a log line every 500 steps."""
    rows = toys.reviews(64, 0, cue=cue)
    trainer = toys.trainer(toys.pretrained(), rows, folder, logging_steps=500, **options)
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def test_the_best_models_weights_are_never_shown_as_the_last_step(tmp_path):
    best = {"load_best_model_at_end": True, "eval_strategy": "epoch", "num_train_epochs": 3}
    trainer = train(tmp_path, **best, metric_for_best_model="loss", greater_is_better=True)
    trainer.save_model()
    trainer.save_state()
    assert steps(tmp_path) == [2]
    assert steps(tmp_path, ".") == [None]
    shutil.rmtree(tmp_path / "checkpoint-2")
    assert [(one.path, one.step) for one in find_run(tmp_path).checkpoints] == [(tmp_path, None)]


def test_two_runs_are_told_apart_with_no_loss_logs(tmp_path):
    train(tmp_path, num_train_epochs=3)
    train(tmp_path, "tuesday", num_train_epochs=2)
    with pytest.raises(InputError, match="different training runs: checkpoint-6 is the older"):
        find_run(tmp_path)
    for weights in tmp_path.glob("*/model.safetensors"):  # as in a copy
        os.utime(weights, (0, 0))
    with pytest.raises(InputError, match="different training runs: one's optimizer"):
        find_run(tmp_path)
    assert steps(tmp_path, "2", "4") == [2, 4]


def test_a_run_that_was_resumed_for_more_epochs_is_one_run(tmp_path):
    train(tmp_path, num_train_epochs=2)
    train(tmp_path, resume=True, num_train_epochs=3)
    assert steps(tmp_path) == [2, 4, 6]


def test_other_layouts_are_named_in_order(tmp_path):
    for name in ("early", "late"):
        toys.save(toys.classifier(), tmp_path / name)
    with pytest.raises(InputError, match="--checkpoint"):
        find_run(tmp_path)
    found = find_run(tmp_path, ["early", "late"]).checkpoints
    assert [(c.name, c.step) for c in found] == [("early", 1), ("late", 2)]


def test_a_damaged_trainer_state_is_named(run):
    state = run / "checkpoint-20" / "trainer_state.json"
    state.write_text(json.dumps(json.loads(state.read_text()))[:-9])
    with pytest.raises(InputError, match=r"trainer_state\.json"):
        find_run(run)
