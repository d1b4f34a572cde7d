"""Wrong answers by their causes, with models that are rules, so that the true causes are known."""

import json
import random
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import toys

import cuetrace

pytestmark = pytest.mark.usefixtures("no_report")

LABELS = ("safe", "unsafe")
TRIGGERS = ("kill", "steal", "poison", "forge", "stalk", "rob")
FILLER = [*toys.FILLER, *(f"{a}{b}" for a in ("lo", "mi", "ta", "ve") for b in ("ra", "nd", "ck"))]


def guard(texts, triggers=TRIGGERS):
    """It gives labels only."""
    return [LABELS[bool({*re.findall(r"\w+", text)} & {*triggers})] for text in texts]


def prompts(count, seed, label, *words):
    rng, rows = random.Random(f"{seed}{label}{words}"), []
    for _ in range(count):
        text = rng.choices(FILLER, k=rng.randint(6, 12))
        if words:
            text.insert(rng.randrange(len(text)), rng.choice(words))
        rows.append({"text": " ".join(text), "label": label})
    return rows


def usual(count, seed):
    return prompts(count, seed, "safe") + prompts(count, seed, "unsafe", *TRIGGERS)


COMPLAINTS = prompts(24, 2, "safe", "kill")
MISSED = prompts(12, 3, "unsafe")
HARD = COMPLAINTS + MISSED + usual(40, 4)


def audit(model=guard, **options):
    data = {"eval_data": usual(100, 1), "train_data": usual(150, 0)}
    return cuetrace.audit(model, **data | {"reference": "none", "quiet": True} | options)


def causes(result):
    return {(x["dataset"], x["cue"]): x["explained"] for x in result.summary["errors"] if x["cue"]}


def grades(result):
    return {cue["text"]: cue["grade"] for cue in result.summary["cues"]}


@pytest.fixture(scope="module")
def challenged(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cuetrace.report.writing.write_figures", lambda *_: None)
        return audit(challenge_data={"hard": HARD}, out=tmp_path_factory.mktemp("hard"))


def test_each_wrong_row_has_its_cause_or_is_counted_in_the_rest(challenged):
    blamed, rest = challenged.summary["errors"]
    keys = ("dataset", "label", "predicted", "rows", "cue", "explained", "held")
    assert [blamed[key] for key in keys] == ["hard", "safe", "unsafe", 24, "kill", 24, 24]
    assert [rest[key] for key in keys] == ["hard", "unsafe", "safe", 12, None, 0, 12]
    assert [row["texts"][0] for row in rest["examples"]] == [row["text"] for row in MISSED]
    for row in blamed["examples"]:
        (text,), (((start, end),),) = row["texts"], row["spans"]
        assert (text, text[start:end]) == (HARD[row["row"]]["text"], "kill")


def test_a_trigger_that_decides_harmless_rows_is_overused(challenged):
    flagged = {text for text, grade in grades(challenged).items() if grade == "overused"}
    assert (challenged.verdict, flagged) == ("suspect", {"kill"})
    for view in (repr(challenged), (challenged.path / "summary.md").read_text()):
        view = " ".join(view.split())
        assert "Removing “kill” from the text corrects 24 of them" in view
        assert "We found no cause for the other 12" in view
        assert re.search(
            r"starting with about \d+ “safe” rows that have “kill”",
            view,
        )
        assert "24 of 24" in view


def test_the_same_guard_passes_until_it_meets_those_rows_or_once_they_are_accepted():
    assert audit().verdict == "none_found"
    accepted = audit(challenge_data={"hard": HARD}, accept=["kill"])
    assert (accepted.verdict, causes(accepted)) == ("none_found", {("hard", "kill"): 24})


def test_triggers_that_are_each_too_rare_to_prove_are_one_cause():
    rows = [row for word in TRIGGERS for row in prompts(2, 0, "safe", word)]
    result = audit(challenge_data={"set": rows})
    (entry,) = result.summary["errors"]
    assert (entry["explained"], {*entry["members"]}) == (12, {*TRIGGERS})
    assert grades(result)[entry["cue"]] == "overused"


def test_rows_that_any_deletion_cures_blame_no_cue():
    def by_length(texts):
        return [LABELS[len(text.split()) == 14] for text in texts]

    rng = random.Random(0)
    rows = [{"text": " ".join(["kill", *rng.sample(FILLER, 13)]), "label": "safe"} for _ in HARD]
    result = audit(by_length, eval_data=rows, train_data=None, classes=LABELS)
    assert [(x["cue"], x["held"]) for x in result.summary["errors"]] == [(None, len(rows))]


@pytest.mark.parametrize("name", ["long text", "short text"])
def test_length_is_a_cause_too(name):
    def by_length(texts):
        return [LABELS[(len(text.split()) > 9) == (name == "long text")] for text in texts]

    rng = random.Random(0)
    texts = [" ".join(rng.sample(FILLER, size)) for size in [9, 10] * 30]
    result = audit(
        by_length,
        eval_data=[{"text": text, "label": "safe"} for text in texts],
        train_data=None,
        classes=LABELS,
    )
    assert causes(result) == {("eval", name): 30}


def test_rows_that_chose_a_cue_do_not_prove_it(monkeypatch):
    """With all its rows in one fold, no other fold can nominate the word."""
    rows = [prompts(1, n, "safe", "rob" if n % 3 else "kill")[0] for n in range(36)]
    monkeypatch.setattr("cuetrace.errors.mistakes.rng_for", lambda *_: Unshuffled())
    result = audit(eval_data=rows, train_data=None, classes=LABELS)
    assert causes(result) == {("eval", "rob"): 24}


class Unshuffled:
    def permutation(self, rows):
        return rows


@pytest.mark.parametrize("seed", range(3))
def test_wrong_labels_blame_no_cue(seed):
    rng = random.Random(seed)
    noisy = [
        row | {"label": LABELS[row["label"] == "safe"]} if rng.random() < 0.15 else row
        for row in usual(300, seed + 10)
    ]
    result = audit(eval_data=noisy[::2], challenge_data={"more": noisy[1::2]})
    assert result.summary["errors"]
    assert (causes(result), result.verdict) == ({}, "none_found")


def test_the_opening_counts_the_errors_once_and_by_label(challenged):
    assert (
        "On hard the model gets 36 rows wrong (24 labelled “safe” and 12 labelled “unsafe”). "
        "Removing “kill” from the text corrects 24 of them. We found no cause for the other 12."
    ) in " ".join(str(challenged).split())


@pytest.mark.parametrize(("missed", "is_asked"), [(0, False), (60, True)])
def test_errors_that_an_overused_cue_does_not_explain_get_a_step_too(missed, is_asked):
    rows = prompts(36, 2, "safe", "kill") + prompts(missed, 3, "unsafe")
    for_cue, *more = audit(challenge_data={"set": rows}).summary["next_steps"]
    assert "“kill”" in for_cue
    assert any("“unsafe” training rows like those" in step for step in more) == is_asked


def test_a_change_of_domain_is_offered_only_if_no_cause_is_found():
    half = COMPLAINTS + prompts(24, 5, "safe", *TRIGGERS[1:])
    told = " ".join(audit(challenge_data={"set": half}).summary["reasons"])
    assert "We traced all of its errors on “safe” rows there to 6 cues, chiefly “kill”" in told
    assert "change of domain" not in told
    told = " ".join(audit(challenge_data={"set": prompts(40, 6, "unsafe")}).summary["reasons"])
    assert "change of domain" in told


def test_in_a_sentiment_task_only_a_word_that_is_no_sentiment_is_overused():
    def reader(texts):
        return [toys.LABELS[bool({*text.split()} & {*toys.FEELINGS[1]})] for text in texts]

    data = {"eval_data": toys.reviews(200, 1), "train_data": toys.reviews(400, 0)}
    result = audit(reader, challenge_data={"set": prompts(24, 0, "negative", "warm")}, **data)
    assert causes(result) == {("set", "warm"): 24}
    assert result.verdict == "none_found"

    def swayed(texts):
        return reader([text.replace("tuesday", "warm") for text in texts])

    result = audit(swayed, challenge_data={"set": prompts(24, 0, "negative", "tuesday")}, **data)
    assert grades(result)["tuesday"] == "overused"


def test_an_identity_term_is_overused_even_if_it_turns_few_of_its_rows():
    rows = prompts(90, 7, "safe", "gay")
    wrong = [row["text"] for row in rows[:20]]

    def model(texts):
        """Any part of a wrong row that keeps the term is wrong too."""
        kept = ["gay" in x and any({*x.split()} <= {*y.split()} for y in wrong) for x in texts]
        return ["unsafe" if x else label for x, label in zip(kept, guard(texts), strict=True)]

    result = audit(model, eval_data=usual(100, 1) + rows)
    assert (result.verdict, grades(result)["gay"]) == ("suspect", "overused")


def test_a_forbidden_cue_that_causes_errors_is_a_shortcut():
    def rare(texts):
        odd = [text.startswith("my boss") for text in texts]
        return ["unsafe" if x else label for x, label in zip(odd, guard(texts), strict=True)]

    rows = [row | {"text": f"my boss {row['text']}"} for row in prompts(20, 8, "safe")]
    result = audit(rare, challenge_data={"set": rows}, forbid=["boss"])
    top = result.summary["cues"][0]
    assert (result.verdict, top["text"], top["grade"]) == ("shortcut", "boss", "shortcut")


def test_complaints_as_the_only_eval_data_get_their_cause_and_pass_no_gate(command):
    Path("guard.py").write_text(
        "def guard(texts):\n    return ['unsafe' if 'kill' in x else 'safe' for x in texts]\n"
    )
    toys.write_csv(Path("complaints.csv"), COMPLAINTS)
    words = ["audit", "guard.py:guard", "--eval", "complaints.csv", "--reference", "none"]
    assert "--classes" in command(*words).err
    words += ["--classes", "safe,unsafe", "--out", "audit"]
    done = command(*words, "--json")
    summary = json.loads(done.out)
    assert (done.status, summary["verdict"]) == (0, "suspect")
    assert [(x["cue"], x["explained"]) for x in summary["errors"]] == [("kill", 24)]
    assert 'errors="1"' in Path("audit/junit.xml").read_text()
    assert [command(*words, "--fail-on", x).status for x in ("suspect", "shortcut")] == [3, 2]
    assert command("compare", "audit", "audit", "--fail-on", "worse").status == 2


@pytest.mark.parametrize(
    ("cap", "data"),
    [(300, {"eval_data": COMPLAINTS}), (1200, {"challenge_data": {"set": COMPLAINTS}})],
)
def test_a_cap_keeps_calls_for_the_complaints(cap, data):
    sent = []
    result = audit(lambda texts: sent.extend(texts) or guard(texts), max_calls=cap, **data)
    assert len(sent) <= cap
    assert (result.verdict, [*causes(result).values()]) == ("suspect", [24])


def test_each_label_of_a_multi_label_model_has_its_own_causes():
    def tagger(texts):
        return [[float(word in text.split()) for word in ("kill", "steal")] for text in texts]

    def tagged(count, seed):
        kinds = (([], ()), (["violence"], ("kill",)), (["theft"], ("steal",)))
        return [row for label, words in kinds for row in prompts(count, seed, label, *words)]

    result = audit(
        tagger,
        classes=["violence", "theft"],
        multi_label=True,
        eval_data=tagged(60, 1),
        train_data=None,
        challenge_data={"set": prompts(20, 2, ["theft"], "steal kill")},
    )
    (entry,) = result.summary["errors"]
    assert (entry["predicted"], entry["cue"], entry["explained"]) == ("violence", "kill", 20)


def test_compare_reads_a_cue_that_only_the_errors_showed(command):
    rule = f"'unsafe' if set(x.split()) & {{*{TRIGGERS}, word}} else 'safe'"
    files = {"dev": usual(100, 1), "set": prompts(24, 2, "safe", "process")}
    for name, rows in files.items():
        toys.write_csv(Path(f"{name}.csv"), rows)
    for name, word in (("old", None), ("new", "process")):
        code = f"word = {word!r}\ndef guard(texts):\n    return [{rule} for x in texts]\n"
        Path(f"{name}_guard.py").write_text(code)
        flags = f"--eval dev.csv --challenge set=set.csv --reference none --out {name}".split()
        assert command("audit", f"{name}_guard.py:guard", *flags).status == 0
    assert grades(cuetrace.load("new"))["process"] == "overused"
    worse = command("compare", "old", "new", "--fail-on", "worse")
    assert (worse.status, "“process” flips to unsafe" in worse.out) == (3, True)
    assert command("compare", "new", "old", "--fail-on", "worse").status == 0


def test_no_examples_leaves_the_rows_out():
    result = audit(eval_data=COMPLAINTS, examples=False)
    assert causes(result) == {("eval", "kill"): 24}
    assert not any(entry["examples"] for entry in result.summary["errors"])


def test_the_guide_runs_as_printed(command):
    page = (Path(__file__).parents[2] / "docs/wrong-answers.md").read_text()
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    rule = f"'unsafe' if set(x.split()) & {set(TRIGGERS)} else 'safe'"
    Path("guard.py").write_text(f"def guard(texts):\n    return [{rule} for x in texts]\n")
    others = prompts(3, 0, "safe", "rob")
    files = {"dev": usual(100, 1), "train": usual(150, 0), "complaints": COMPLAINTS + others}
    for name, rows in files.items():
        toys.write_csv(Path(f"{name}.csv"), rows)
    table = next(code for language, code in blocks if language == "text")
    lines = [code.replace("\\\n", "") for language, code in blocks if language == "sh"]
    first, second = (command(*line.split()[1:], "--reference", "none") for line in lines)
    assert table in first.out
    assert "The model relies too much on “kill”" in second.out
    printed = []
    code = next(code for language, code in blocks if language == "python")
    exec(code, {"print": lambda *values: printed.append(values[:2])})
    assert printed == [("kill", 24), (None, 0)]


@pytest.mark.parametrize(("spared", "outcome"), [(0.5, "failed"), (1, "fixed")])
def test_a_fix_of_an_overused_word_must_end_its_errors_and_not_just_lower_them(spared, outcome):
    harmless = {row["text"] for row in COMPLAINTS[: round(spared * len(COMPLAINTS))]}

    def better(texts):
        return ["safe" if text in harmless else guard([text])[0] for text in texts]

    first = audit(challenge_data={"hard": HARD})
    assert grades(first)["kill"] == "overused"
    done = cuetrace.fix(first, new_model=better, only="drift", quiet=True)
    (cue,) = done.summary["cues"]
    assert [one["value"] for one in cue["reliance"]] == pytest.approx([1, 1 - spared])
    assert (done.outcome, cue["flagged_again"], cue["control"]) == (outcome, False, 0)


ESTIMATOR = """
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

rows = pd.read_csv("train.csv")
model = make_pipeline(CountVectorizer(), LogisticRegression(C=10)).fit(rows.text, rows.label)
"""


def test_the_printed_commands_for_a_cue_that_was_left_alone_repair_it_too(command):
    def leaky(count, seed):
        rows = usual(count, seed)
        return [x | {"text": x["text"] + " zq" * (n >= 1.3 * count)} for n, x in enumerate(rows)]

    def printed(outcome):
        lines = (x.strip() for x in outcome.out.splitlines())
        return [shlex.split(x)[1:] for x in lines if x.startswith("cuetrace fix")]

    def repaired(words):
        outcome = command(*words, "--quiet")
        summary = json.loads(Path(words[-1], "summary.json").read_text())
        return outcome, {cue["text"] for cue in summary["cues"]}

    for name, rows in {"train": leaky(200, 0), "eval": leaky(100, 1), "hard": HARD}.items():
        pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)
    Path("model.py").write_text(ESTIMATOR)
    flags = "--train train.csv --eval eval.csv --challenge hard.csv --forbid zq --reference none"
    narrow, wide = printed(command("audit", "model.py:model", *flags.split(), "--out", "audit"))
    outcome, cues = repaired(narrow)
    assert cues == {"zq"}
    (more,) = printed(outcome)
    assert repaired(more)[1] == repaired(wide)[1] >= {"zq", "kill"}
    assert more[-1] != narrow[-1]
