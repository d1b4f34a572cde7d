"""Screening in bfloat16 gives the answers of the model's own forward pass."""

import numpy as np
import pytest
import torch
import toys

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.adapters.hugging_face import HuggingFace
from cuetrace.models.model import open_target
from cuetrace.models.passes import bfloat16
from cuetrace.search.rough_answers import checked

ROWS = [(str(row),) for row in range(2000)]


@pytest.fixture(autouse=True)
def any_processor(monkeypatch):
    """PyTorch gives the same products without the instructions, only slower."""
    monkeypatch.setattr(bfloat16, "has_bfloat16", lambda: True)


def scorer(leads, asked):
    def predict(inputs):
        asked.extend(inputs)
        found = leads[[int(text) for (text,) in inputs]]
        return np.stack([np.zeros_like(found), found], axis=1)

    return predict


def test_rows_near_the_boundary_are_passed_again():
    rng, asked = np.random.default_rng(0), []
    leads = rng.normal(0, 4, len(ROWS))
    rough = leads + rng.normal(0, 0.1, len(ROWS))
    predict = checked(scorer(leads, asked), scorer(rough, []), ROWS[:200])
    assert ((rough > 0) != (leads > 0))[200:].any()
    assert predict(ROWS[200:]).argmax(axis=1).tolist() == (leads[200:] > 0).tolist()
    assert len(asked) < 200 + 0.25 * 1800


def test_the_band_widens_when_later_rows_round_worse():
    rng = np.random.default_rng(0)
    leads = rng.normal(0, 4, len(ROWS))
    rough = leads + rng.normal(0, 1, len(ROWS)) * np.where(np.arange(len(ROWS)) < 200, 0.02, 0.7)
    predict = checked(scorer(leads, []), scorer(rough, []), ROWS[:200])
    assert predict(ROWS[200:]).argmax(axis=1).tolist() == (leads[200:] > 0).tolist()


@pytest.mark.parametrize(("error", "known"), [(2.0, 200), (0.01, 10)], ids=["coarse", "unchecked"])
def test_rounding_that_is_coarse_or_unchecked_is_not_used(error, known):
    rng = np.random.default_rng(0)
    exact = scorer(leads := rng.normal(0, 4, len(ROWS)), [])
    rough = scorer(leads + rng.normal(0, error, len(ROWS)), [])
    assert checked(exact, rough, ROWS[:known]) is exact


def test_a_wide_model_rounds_a_little_and_is_left_exact():
    model, words = toys.classifier(hidden_size=256, intermediate_size=256), toys.tokenizer()
    texts = [row["text"] for row in toys.reviews(24, 0)]
    with torch.no_grad():
        own = model(**words(texts, padding=True, return_tensors="pt")).logits.numpy()
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        assert "low precision" in target.abilities
        inputs = [(text,) for text in texts]
        rough, exact = target.last.rough_logits(inputs), target.last.logits(inputs)
    assert exact == pytest.approx(own, abs=1e-5)
    assert 1e-5 < np.abs(rough - own).max() < 0.01


@pytest.mark.usefixtures("no_report")
def test_an_audit_that_screens_in_low_precision_has_the_same_findings(leaky, monkeypatch):
    monkeypatch.setattr(bfloat16, "LEAST_WEIGHTS", 16)
    rows, rough = [], HuggingFace.rough_logits
    monkeypatch.setattr(
        HuggingFace, "rough_logits", lambda self, x, *more: rows.extend(x) or rough(self, x, *more)
    )
    exact = cuetrace.audit(leaky.last, only="cues", exact=True, **leaky.data).summary
    assert not rows
    quick = cuetrace.audit(leaky.last, only="cues", **leaky.data).summary
    assert len(rows) > 100
    found = [
        [(x["text"], x["grade"], x["strength"]) for x in one["cues"]] for one in (quick, exact)
    ]
    assert found[0] == found[1]
    assert found[0][0][:2] == ("tuesday", "shortcut")
