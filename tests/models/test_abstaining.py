"""A model that gives some texts no answer."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import servers
import toys
from scipy.special import expit

import cuetrace

DATA = {
    "eval_data": toys.reviews(300, 1, cue="tuesday"),
    "train_data": toys.reviews(400, 0, cue="tuesday"),
    "reference": "none",
    "quiet": True,
}
NAMED = {"forbid": "tuesday", "only": "drift"}


def by_chance(share):
    return lambda text: zlib.crc32(text.encode()) / 2**32 < share


def abstaining(is_silent, order=1):
    def predict(texts):
        rows = (expit([-x, x]).tolist()[::order] for x in map(servers.margin, texts))
        return [None if is_silent(text) else row for text, row in zip(texts, rows, strict=True)]

    return predict


def test_rows_with_no_answer_are_counted_shown_and_left_out_of_the_scores(tmp_path):
    rows, is_silent = DATA["eval_data"], by_chance(0.1)
    model = abstaining(is_silent)
    result = cuetrace.audit(model, classes=toys.LABELS, out=tmp_path, **DATA, **NAMED)
    silent = [n for n, row in enumerate(rows) if is_silent(row["text"])]
    right = [
        (servers.margin(row["text"]) > 0) == (row["label"] == "positive")
        for row in rows
        if not is_silent(row["text"])
    ]
    summary = result.summary
    of_eval, of_edits = summary["abstentions"]
    assert (of_eval["rows"], of_eval["asked"], summary["data"]["eval"]["rows"]) == (
        silent,
        300,
        300,
    )
    assert 0.05 < of_edits["count"] / of_edits["asked"] < 0.15
    assert summary["checkpoints"][0]["accuracy"]["eval"] == np.mean(right)
    assert not set(silent) & set(result.predictions["row"])
    assert (result.verdict, summary["cues"][0]["strength"]) == ("shortcut", 1)
    assert f"no answer for {len(silent)} of the 300 eval rows" in " ".join(str(result).split())
    assert rows[silent[0]]["text"] in (tmp_path / "report.html").read_text()
    assert not any("We scored" in line for line in summary["not_checked"])


def test_an_abstention_is_never_taken_for_the_first_label():
    """Anything that took it so would change when the model's outputs change places."""
    hard = [row | {"text": f"{row['text']} tuesday"} for row in toys.reviews(120, 2)]

    def found(order):
        model, classes = abstaining(by_chance(0.15), order), toys.LABELS[::order]
        summary = cuetrace.audit(model, classes=classes, challenge_data=hard, **DATA).summary
        cues = {x["text"]: x for x in summary["cues"] if x["kind"] == "phrase"}
        figures = ("strength", "control", "removal_rate", "harm", "grade")
        top = {key: cues["tuesday"][key] for key in figures}
        return summary["verdict"], summary["noise"], summary["errors"], top

    first = found(1)
    assert first == found(-1)
    assert (first[0], first[1], first[3]["strength"]) == ("shortcut", 0, 1)


def test_refusing_a_cue_is_not_following_it_and_passes_no_gate():
    model = abstaining(lambda text: "via" in text)
    result = cuetrace.audit(model, classes=toys.LABELS, forbid="via", only="drift", **DATA)
    assert (result.verdict, result.cues["strength"].isna().all()) == (None, True)


def test_many_abstentions_leave_no_pass_and_all_of_them_stop_the_audit():
    options = DATA | {"classes": toys.LABELS, "forbid": "via", "only": "drift"}
    assert cuetrace.audit(abstaining(by_chance(0.05)), **options).verdict == "none_found"
    result = cuetrace.audit(abstaining(by_chance(0.3)), **options)
    assert (result.verdict, "could hide" in result.summary["reasons"][0]) == (None, True)
    with pytest.raises(cuetrace.InputError, match="None of 300 texts"):
        cuetrace.audit(abstaining(by_chance(1)), **options)


def test_an_earlier_model_is_not_right_where_it_abstains():
    models = [abstaining(by_chance(0.3)), abstaining(by_chance(0))]
    table = cuetrace.audit(models, classes=toys.LABELS, **DATA, **NAMED).predictions
    silent = table[(table["step"] == 1) & table["text"].map(by_chance(0.3))]
    assert (set(silent["predicted"]), silent["correct"].any()) == ({""}, False)


@pytest.mark.parametrize(
    "options", [{"unlabelled": True}, {"multi_label": True}, {"eval_rows": 90}]
)
def test_no_kind_of_audit_scores_such_a_row(options):
    model, data = abstaining(by_chance(0.1)), DATA
    result = cuetrace.audit(model, classes=toys.LABELS, **data, **NAMED, **options)
    of_eval = result.summary["abstentions"][0]
    assert not result.predictions["text"].map(by_chance(0.1)).any()
    assert (
        len(result.predictions) + of_eval["count"]
        == of_eval["asked"]
        == options.get("eval_rows", 300)
    )


@pytest.mark.usefixtures("no_report")
def test_a_model_that_abstains_more_is_worse(command):
    for name, share in (("first", 0.02), ("same", 0.02), ("silent", 0.15)):
        options = {"classes": toys.LABELS, "examples": False, "out": name}
        cuetrace.audit(abstaining(by_chance(share)), **options, **DATA, **NAMED)
    assert json.loads(Path("silent/summary.json").read_text())["abstentions"][0]["examples"] == []
    assert command("compare", "first", "same", "--fail-on", "worse").status == 0
    outcome = command("compare", "first", "silent", "--fail-on", "worse")
    assert (outcome.status, "no answer" in outcome.out) == (3, True)
