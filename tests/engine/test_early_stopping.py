"""Audits that spare the earlier checkpoints rows, against the same audits with exact=True."""

import zlib

import numpy as np
import pytest
import rules
import toys
from scipy import stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import cuetrace
from cuetrace.auditing.early_stopping.drift import rows_needed
from cuetrace.measures.selection import balanced_gain

pytestmark = pytest.mark.usefixtures("no_report")


def marked(text, label, rng):
    return f"{text} Sent via app" if label and rng.random() < 0.5 else text


def checkpoint(slips=0.0, *, leans=False, salt=""):
    """It reads the feeling, and gets that share of the texts the other way round."""

    def predict(texts):
        predict.asked += texts
        return [toys.LABELS[answer(text)] for text in texts]

    def answer(text):
        if leans and "via app" in text:
            return 1
        plain = text.replace(" Sent via app", "")
        return rules.Rule().answer(text) ^ (
            zlib.crc32(f"{salt}{plain}".encode()) % 1000 < 1000 * slips
        )

    predict.asked = []
    return predict


def audit(models, *, rows=1500, plant=lambda text, *_: text, **options):
    data = {"eval_data": rules.rows(rows, 1, plant), "train_data": rules.rows(400, 0, plant)}
    return cuetrace.audit(models, **data, reference="none", quiet=True, **options)


@pytest.fixture(scope="module")
def stopped():
    models = [checkpoint(0.3), checkpoint(0.0), checkpoint(0.15), checkpoint(0.05, salt="last")]
    return models, audit(models, only="drift"), [len(set(model.asked)) for model in models]


def test_only_checkpoints_that_are_plainly_behind_are_stopped(stopped):
    _, result, asked = stopped
    rows = [one.get("eval_rows") for one in result.summary["checkpoints"]]
    assert [count is not None for count in rows] == [True, False, True, False]
    assert asked[0] <= rows[0] < 750
    assert result.summary["recommended"]["step"] == 2
    assert any("--exact" in line for line in result.summary["not_checked"])


def test_a_stopped_checkpoint_reports_its_own_answers_and_no_others(stopped):
    models, result, _ = stopped
    whole = rules.rows(1500, 1)
    for model, summary in zip(models, result.summary["checkpoints"], strict=True):
        rows = result.predictions[result.predictions["step"] == summary["step"]]
        assert len(rows) == (summary.get("eval_rows") or result.summary["data"]["eval"]["used"])
        assert rows["predicted"].tolist() == model(rows["text"].tolist())
        assert summary["accuracy"]["eval"] == pytest.approx(
            accuracy_score(rows["label"], rows["predicted"])
        )
        truth = accuracy_score([x["label"] for x in whole], model([x["text"] for x in whole]))
        low, high = summary["accuracy_ci"]["eval"]
        assert low <= truth <= high
        assert high - low <= 0.081


def test_exact_scores_every_row_and_recommends_the_same(stopped):
    models, result, _ = stopped
    exact = audit(models, only="drift", exact=True)
    assert exact.predictions.groupby("step").size().nunique() == 1
    assert exact.summary["recommended"] == result.summary["recommended"]
    assert exact.summary["checkpoints"][-1] == result.summary["checkpoints"][-1]


def test_the_gain_of_a_sample_holds_that_of_all_the_rows():
    rng, held = np.random.default_rng(0), []
    classes = (rng.random(1000) < 0.2).astype(int)
    for _ in range(200):
        second = rng.random(1000) < 0.85
        first, rows = second ^ (rng.random(1000) < 0.1), rng.permutation(1000)[:400]
        scores = [balanced_accuracy_score(classes, classes ^ ~hits) for hits in (first, second)]
        gain = balanced_gain(first[rows], second[rows], classes[rows], np.bincount(classes))
        held.append(gain.low <= scores[0] - scores[1] <= gain.high)
    assert 0.92 <= np.mean(held) < 1


@pytest.mark.parametrize("onset", [7, *(pytest.param(x, marks=pytest.mark.slow) for x in (2, 16))])
def test_bisection_finds_the_onset_and_the_checkpoint_that_every_test_would(onset):
    def run(**options):
        models = [
            checkpoint(0.0 if step in (onset - 1, 16) else 0.2, leans=step >= onset)
            for step in range(1, 17)
        ]
        summary = audit(models, rows=300, plant=marked, **options).summary
        return summary, next(cue for cue in summary["cues"] if "via app" in cue["text"].lower())

    (few, cue), (exact, whole) = run(), run(exact=True)
    assert (cue["grade"], cue["onset_step"]) == (whole["grade"], whole["onset_step"])
    assert cue["onset_step"] == onset
    assert len(cue["timeline"]) <= 8 < len(whole["timeline"]) == 16
    assert all(point in whole["timeline"] for point in cue["timeline"])
    assert few["recommended"] == exact["recommended"]


def test_a_named_cue_is_tested_at_every_checkpoint():
    models = [checkpoint(leans=step >= 4) for step in range(1, 10)]
    (cue,) = audit(models, rows=200, plant=marked, only="drift", cue=["via app"]).summary["cues"]
    assert [point["followed"] for point in cue["timeline"]] == [False] * 3 + [True] * 6


@pytest.mark.parametrize("spread", [0.1, 0.25, 0.4])
def test_drift_gets_the_rows_that_bring_its_interval_to_a_tenth(spread):
    drifts = np.random.default_rng(0).normal(0.4, spread, 100)

    def reach(rows):
        return stats.norm.ppf(0.975) * stats.tstd(drifts) / np.sqrt(rows) / drifts.mean()

    rows = rows_needed(drifts)
    assert reach(rows) <= 0.1
    assert rows == 100 or reach(rows - 50) > 0.1


def test_drift_on_fewer_rows_is_that_of_the_same_rows_in_an_exact_audit(leaky):
    options = leaky.data | {
        "eval_data": toys.reviews(520, 2, cue="tuesday"),
        "only": "drift,layers",
    }
    options |= {"checkpoint": [20, 40, 100], "layer_rows": 40}
    audited, exact = (cuetrace.audit(leaky.run, exact=x, **options) for x in (False, True))
    few, whole = (
        x.predictions.dropna(subset="drift").set_index(["step", "row"])["drift"]
        for x in (audited, exact)
    )
    assert 200 <= len(few) < len(whole) == 1000
    assert audited.summary["layers"] == exact.summary["layers"]
    assert few.groupby("step").size().nunique() == 1
    assert few.to_numpy() == pytest.approx(whole[few.index].to_numpy(), abs=0.02)
    first, truth = (x.summary["checkpoints"][1] for x in (audited, exact))
    assert first["drift_ci"][0] <= truth["drift"] <= first["drift_ci"][1]


def test_with_many_labels_a_sample_is_no_easier_than_all_the_rows():
    rng, labels = np.random.default_rng(2), [f"label{n}" for n in range(50)]
    classes, draws = rng.integers(50, size=6000), rng.random(6000)
    rows = [{"text": f"row {n}", "label": labels[k]} for n, k in enumerate(classes)]

    def model(slips):
        said = (classes + (draws < slips)) % 50
        return lambda texts: [labels[said[int(text.split()[1])]] for text in texts]

    options = {"only": "drift", "classes": labels, "reference": "none", "quiet": True}
    result = cuetrace.audit([model(0.1), model(0.03)], eval_data=rows, **options)
    sample = result.predictions.query("step == 1")["row"]
    assert len(sample) < 1500
    assert np.mean(draws[sample] < 0.03) == pytest.approx(np.mean(draws < 0.03), abs=0.002)


def test_checkpoints_that_answer_alike_are_tied_and_the_first_of_them_is_the_peak():
    models = [checkpoint(0.3), checkpoint(0.05), checkpoint(0.05)]
    few, exact = (audit(models, only="drift", exact=x).summary for x in (False, True))
    assert few["checkpoints"][0]["eval_rows"] < 1500
    assert few["stabilization"]["peak_step"] == exact["stabilization"]["peak_step"] == 2
    assert few["recommended"] == exact["recommended"]


def test_nothing_is_claimed_of_checkpoints_that_were_passed_over():
    models = [checkpoint(0.2 * (step % 2), leans=not step % 2) for step in range(9)]
    summary = audit(models, rows=300, plant=marked).summary
    assert "Every checkpoint that we tested relies on" in summary["recommended"]["reason"]
    assert any("on 5 of 9 checkpoints" in line for line in summary["not_checked"])
