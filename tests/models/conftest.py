import pytest
import tenacity

from cuetrace.models import retrying


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retrying, "WAIT", tenacity.wait_none())


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """For the tests that load onnxruntime themselves."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
