import pytest


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """For the tests that load onnxruntime themselves."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
