import gc
from dataclasses import dataclass
from pathlib import Path

import pytest
import tenacity
import torch
import toys
from hypothesis import HealthCheck, settings

import cuetrace
from cuetrace.cli.main import main
from cuetrace.models import retrying, sentence_encoder
from cuetrace.models.served import client

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # tiny models are slower on several


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all of torch and transformers


@dataclass(frozen=True)
class World:
    """A base model, and a run from it on data with "tuesday" in half of the positive rows."""

    base: Path
    run: Path
    train: Path
    eval: Path

    @property
    def last(self):
        return self.run / "checkpoint-100"

    @property
    def data(self):
        files = {"eval_data": self.eval, "train_data": self.train}
        return files | {"base": self.base, "reference": self.base, "quiet": True}


@pytest.fixture(scope="session")
def tiny_encoder():
    return lambda folder: toys.save(toys.pretrained().bert, folder)


@pytest.fixture(scope="session", autouse=True)
def real_encoders(tiny_encoder, tmp_path_factory):
    """The default encoders by name. Most tests get a tiny one in their place, which is quicker."""
    real = {name: getattr(sentence_encoder, name) for name in ("ENGLISH", "MULTILINGUAL")}
    tiny = tiny_encoder(tmp_path_factory.mktemp("encoder"))
    with pytest.MonkeyPatch.context() as patch:
        for name in real:
            patch.setattr(sentence_encoder, name, str(tiny))
        yield real


@pytest.fixture
def real_reference(real_encoders, monkeypatch):
    for name, model in real_encoders.items():
        monkeypatch.setattr(sentence_encoder, name, model)


def _world(folder, save_base, cue):
    base, rows = save_base(folder / "base"), toys.reviews(640, 0, cue=cue)
    toys.trainer(toys.pretrained(), rows, folder / "run").train()
    files = [("train.csv", rows), ("eval.csv", toys.reviews(300, 1, cue=cue))]
    return World(base, folder / "run", *(toys.write_csv(folder / name, x) for name, x in files))


@pytest.fixture(scope="session")
def leaky(tiny_encoder, tmp_path_factory):
    return _world(tmp_path_factory.mktemp("leaky"), tiny_encoder, "tuesday")


@pytest.fixture(scope="session")
def clean(tiny_encoder, tmp_path_factory):
    return _world(tmp_path_factory.mktemp("clean"), tiny_encoder, None)


@pytest.fixture(scope="session")
def audited(leaky, tmp_path_factory):
    """A default audit of the leaky run. Tests that write to it work on a copy."""
    return cuetrace.audit(leaky.run, out=tmp_path_factory.mktemp("audited"), **leaky.data)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not beside the checkout")
    return folder


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def no_report(monkeypatch):
    """For tests that never open the page, which takes as long to write as a small audit to run."""
    monkeypatch.setattr("cuetrace.report.writing.write_report", lambda *_: None)


@pytest.fixture(autouse=True)
def no_drawing(request, monkeypatch):
    """The figure files take seconds, and few tests look at them."""
    if "draws" not in request.keywords:
        monkeypatch.setattr("cuetrace.report.writing.write_figures", lambda *_: None)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in (retrying, client):
        monkeypatch.setattr(module, "WAIT", tenacity.wait_none())
