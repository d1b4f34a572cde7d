import pytest
import servers

from cuetrace.models.served import address


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in (address.KEY, address.KEY_HOST, "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with servers.running() as running:
        yield running


@pytest.fixture
def prompt(tmp_path):
    (path := tmp_path / "prompt.txt").write_text("Reply with one of: {labels}.\n\n{text}\n")
    return path
