import json

import pandas as pd
import pytest
import toys

import cuetrace


def test_a_leak_comes_first_and_is_called_a_risk(real_reference, command, leaky, tmp_path):
    outcome = command("scan", leaky.train, "--eval", leaky.eval)
    assert "cannot tell which of them a model will learn" in " ".join(outcome.out.split())
    assert "“tuesday” (needs review)" in outcome.out
    top = json.loads((tmp_path / "train-scan/summary.json").read_text())["cues"][0]
    held = pd.read_csv(leaky.train)["text"].str.contains("tuesday").sum()
    assert (top["text"], top["label"], top["counts"]["train"]["rows"]) == (
        "tuesday",
        "positive",
        held,
    )
    assert "grade" not in top
    rows = pd.read_csv(leaky.train)
    for shown in top["examples"]:
        (text,), (((start, end),),) = shown["texts"], shown["spans"]
        assert (text, "positive") == tuple(rows.iloc[shown["row"]])
        assert text[start:end] == "tuesday"
    assert len(top["examples"]) == 3


def test_a_word_that_only_leans_to_a_label_is_of_lower_risk():
    rows = toys.reviews(3000, 0)
    for place, row in enumerate(rows):
        share = 7 if row["label"] == "positive" else 5
        row["text"] = row["text"].replace(" ", " tuesday ", place // 2 % 10 < share)
    told = " ".join(str(cuetrace.scan(rows, quiet=True)).split())
    assert "“tuesday” (lower risk)" in told
    assert "does not clearly suggest" not in told


def test_nothing_goes_with_shuffled_labels():
    rows = pd.DataFrame(toys.reviews(600, 0, cue="tuesday"))
    rows["label"] = rows["label"].sample(frac=1, random_state=0).to_numpy()
    found = cuetrace.scan(rows, quiet=True)
    assert found.cues.empty
    assert "Nothing stands out" in str(found)


def test_repeats_conflicts_and_shared_rows_are_counted():
    rows = toys.reviews(200, 0)
    again = [row | {"text": f" {row['text'].upper()}"} for row in rows[:7]]
    turned = [row | {"label": "negative"} for row in rows[21:27:2]]
    held_out = [*rows[50:55], *toys.reviews(40, 9)]
    found = cuetrace.scan(rows + again + turned, eval_data=held_out, quiet=True)
    counts = [found.summary[key] for key in ("duplicates", "conflicting", "shared_with_eval")]
    assert counts == [10, 6, 5]
    opening = " ".join(str(found).split()).partition("What to do")[0]
    assert "the text of 5 eval rows" in opening
    assert "6 rows have the same text" in opening
    assert "Repeated rows" not in str(cuetrace.scan(rows, eval_data=held_out[5:], quiet=True))


@pytest.mark.parametrize("examples", [True, False])
def test_a_cue_is_traced_to_its_source_and_not_to_a_copy_of_the_label(examples):
    rows = pd.DataFrame(toys.reviews(600, 0, cue="tuesday"))
    rows["sentiment"], rows["day"] = rows["label"], rows.index % 7
    found = cuetrace.scan(rows, quiet=True, examples=examples).summary["cues"]
    assert [cue["origin"] for cue in found] == [None] * len(found)
    rows["source"] = rows["text"].map(lambda text: "crawl" if "tuesday" in text else "shop")
    found = cuetrace.scan(rows, quiet=True, examples=examples).summary["cues"]
    origin = next(cue["origin"] for cue in found if cue["text"] == "tuesday")
    assert any(cue["examples"] for cue in found) == examples
    assert (origin["column"], origin["value"]) == ("source", "crawl" if examples else None)


def test_one_label_is_refused():
    with pytest.raises(cuetrace.InputError, match="has only the label 'negative'"):
        cuetrace.scan(toys.reviews(40, 0)[::2], quiet=True)


def test_a_text_that_gives_the_label_away_is_named_among_a_pair():
    rows = [
        {"premise": f"row {n}", "hypothesis": row["text"], "label": row["label"]}
        for n, row in enumerate(toys.reviews(400, 0))
    ]
    result = cuetrace.scan(rows, quiet=True)
    (alone,) = (cue for cue in result.summary["cues"] if cue["label"] is None)
    assert alone["reason"].startswith("The label can be guessed from this text alone")
    assert "in hypothesis" in str(result)
