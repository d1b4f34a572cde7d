import json
import shutil

import pytest
import toys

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


def test_a_saved_best_model_that_is_not_the_last_is_noted(run):
    for name in ("model.safetensors", "config.json"):
        shutil.copy(run / "checkpoint-40" / name, run)
    assert "is checkpoint-40, while the verdict" in find_run(run).notes[0]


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
