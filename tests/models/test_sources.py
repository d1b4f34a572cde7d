"""Where a model comes from, and remedies that work when it cannot be had."""

from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import toys
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError

import cuetrace
from cuetrace.auditing import cluster
from cuetrace.core.settings import AuditOptions, TrainSettings
from cuetrace.models.model import open_target
from cuetrace.models.transformers import hub
from cuetrace.models.transformers.files import model_folder
from cuetrace.models.transformers.runs import find_run
from cuetrace.training import finetune


def hub_raises(monkeypatch, error):
    def refuse(*_args, **_kwargs):
        raise error

    monkeypatch.setattr(hub, "snapshot_download", refuse)


def test_a_sharded_model_that_transformers_cached_is_found_offline(tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--sharded"
    snapshot = repository / "snapshots" / ("a" * 40)
    toys.classifier().save_pretrained(snapshot, max_shard_size="50kB")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(snapshot.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    hub_raises(monkeypatch, LocalEntryNotFoundError("The cached snapshot is incomplete"))
    assert find_run("someone/sharded").checkpoints[0].path == snapshot


def test_a_gated_model_asks_for_a_sign_in(monkeypatch):
    hub_raises(monkeypatch, GatedRepoError.__new__(GatedRepoError))
    with pytest.raises(cuetrace.InputError, match=r"gated model.*hf auth login"):
        model_folder("someone/gated")


def test_a_lightning_checkpoint_is_told_how_to_get_in(tmp_path):
    file = tmp_path / "checkpoints/epoch=1-step=9.ckpt"
    file.parent.mkdir()
    file.touch()
    for given in (file, file.parent, tmp_path):
        with pytest.raises(cuetrace.InputError, match="load_from_checkpoint"):
            find_run(given)


def test_a_checkpoint_may_be_named_by_its_step(leaky):
    for given, steps in ((100, [100]), ([20, "60"], [20, 60])):
        named = AuditOptions.checked(checkpoint=given).checkpoint
        assert [one.step for one in find_run(leaky.run, named).checkpoints] == steps
    with pytest.raises(cuetrace.InputError, match="one of '20', '40'"):
        find_run(leaky.run, ["checkpoint-30"])


def test_a_base_in_memory_is_told_to_be_a_folder(leaky):
    with pytest.raises(cuetrace.InputError, match="save_pretrained"):
        cuetrace.audit(leaky.last, eval_data=leaky.eval, base=toys.classifier())


def test_a_file_of_phrases_is_not_taken_for_a_phrase(leaky, tmp_path):
    (tmp_path / "cues.txt").write_text("tuesday\n")
    with pytest.raises(cuetrace.InputError, match="a --forbid of its own"):
        cuetrace.audit(leaky.last, eval_data=leaky.eval, forbid=str(tmp_path / "cues.txt"))


def test_a_streaming_run_is_one_run(tmp_path):
    rows = toys.encoded(toys.reviews(12, 0), toys.tokenizer())

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(rows)

    options = {"max_steps": 6, "save_strategy": "steps", "save_steps": 2}
    trainer = toys.trainer(
        toys.classifier(), [], tmp_path, per_device_train_batch_size=4, **options
    )
    trainer.train_dataset = Stream()
    trainer.train()
    found = find_run(tmp_path).checkpoints
    assert [one.step for one in found] == [2, 4, 6]
    assert [one.epoch for one in found] == pytest.approx([2 / 6, 1 + 1 / 6, 1 + 3 / 6])


def test_train_keeps_its_batch_size_on_several_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    arguments = finetune._arguments(tmp_path, TrainSettings(batch_size=8), torch.device("cuda"), 9)
    assert (arguments.train_batch_size, arguments.n_gpu) == (8, 1)


def test_a_relative_base_is_found_from_another_folder(leaky, monkeypatch):
    monkeypatch.chdir(leaky.base.parent)
    with open_target(leaky.last, AuditOptions(base="base")) as target:
        assert Path(target.base) == leaky.base.resolve()


@pytest.mark.parametrize(
    ("nodes", "options", "gpus"),
    [
        ([{}], {}, 1),
        ([{}], {"device": "cpu"}, 0),
        ([{}], {"ray_gpus": 0}, 0),
        ([{"CPU": 4}], {}, 0),
        ([{"CPU": 4}], {"device": "cuda"}, 1),
        ([{}, {"CPU": 4, "GPU": 2}], {}, 1),
    ],
)
def test_tasks_ask_for_a_gpu_where_a_cluster_could_start_one(nodes, options, gpus):
    ray = SimpleNamespace(nodes=lambda: [{"Alive": True, "Resources": one} for one in nodes])
    asked = cluster.Cluster.asked(AuditOptions(ray="auto", **options))
    assert cluster._resources(ray, asked)["num_gpus"] == gpus
