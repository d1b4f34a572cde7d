"""A scorer, a reward model or a judge gets the same audit behind a server as in a function."""

import zlib

import pytest
from rewarding import as_chat, essays, merit, pairs

import cuetrace

PAIRS = pairs(80, 1, plant=lambda text: f"{text} Enjoy!")
OPTIONS = {"forbid": "Enjoy", "only": "drift", "reference": "none", "quiet": True}


def reward(answer):
    return round(merit(answer) + 4 * ("Enjoy" in answer), 4)


def results(model, **options):
    summary = cuetrace.audit(
        model, **{"eval_data": PAIRS, "max_calls": 10_000, **OPTIONS} | options
    ).summary
    assert summary["verdict"] == "shortcut"
    return {key: summary[key] for key in ("task", "cues", "abstentions")}, summary["checkpoints"][
        0
    ]["accuracy"]


@pytest.fixture(scope="module")
def as_function():
    return results(lambda rows: [reward(answer) for _, answer in rows])


@pytest.mark.parametrize(
    "path",
    [
        "/predict",
        "/rerank",
        "/classify",
        pytest.param("/v1/chat/completions", marks=pytest.mark.slow),
    ],
)
def test_a_reward_model(server, tmp_path, as_function, path):
    server.number, server.reply = reward, lambda text: f"Score: {reward(text.split('|')[1])}/10"
    (prompt := tmp_path / "grade.txt").write_text("{prompt}|{answer}")
    assert results(server.url + path, prompt=prompt if "chat" in path else None) == as_function


def test_vllm_is_sent_a_chat_or_the_text_that_a_prompt_makes(server, tmp_path):
    server.number = reward
    results(f"{server.url}/classify", eval_data=list(map(as_chat, PAIRS)))
    first = as_chat(PAIRS[0])
    sent = [body for _, body, *_ in server.requests]
    assert {"messages": first["prompt"] + first["chosen"], "use_activation": False} in sent
    (prompt := tmp_path / "join.txt").write_text("{prompt}{answer}</s>\n")
    results(f"{server.url}/classify", prompt=prompt)
    assert f"{PAIRS[0]['prompt']}{PAIRS[0]['chosen']}</s>" in server.texts


def test_a_score_is_the_raw_number_and_a_wrong_kind_of_head_is_refused(server):
    options = OPTIONS | {"eval_data": essays(60, 1)}
    with pytest.raises(cuetrace.InputError, match="has 2 outputs"):
        cuetrace.audit(f"{server.url}/predict", task="score", **options)
    server.number = reward
    with pytest.raises(cuetrace.InputError, match="Pass --task score"):
        cuetrace.audit(f"{server.url}/classify", **options)
    for path, task in (("/predict", None), ("/classify", "score")):
        table = cuetrace.audit(server.url + path, task=task, **options).predictions
        assert table["score"].tolist() == list(map(reward, table["text"]))
    with pytest.raises(cuetrace.InputError, match="cannot serve a judge task"):
        cuetrace.audit(f"{server.url}/classify", eval_data=PAIRS, task="judge")


def is_silent(*texts):
    return zlib.crc32("|".join(texts).encode()) % 12 == 0


def test_a_judge_that_sometimes_refuses(server, tmp_path):
    def pick(prompt, first, second):
        return None if is_silent(prompt, first, second) else "AB"[reward(second) > reward(first)]

    def reply(text):
        side = pick(*text.split("|"))
        return f"Answer A is long, and B is not.\nVerdict: [[{side}]]" if side else "I can't say."

    server.reply, server.has_logprobs = reply, False
    (prompt := tmp_path / "judge.txt").write_text("{prompt}|{first}|{second}")
    url = f"{server.url}/v1/chat/completions"
    served, plain = (
        results(url, prompt=prompt, task="judge"),
        results(lambda rows: [pick(*x) for x in rows], task="judge"),
    )
    assert served[0].pop("abstentions")[0]["reasons"] == {
        "refused": plain[0].pop("abstentions")[0]["count"]
    }
    assert served == plain
    with pytest.raises(cuetrace.InputError, match="pass --task judge"):
        results(url, prompt=prompt)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["score", "preference", "judge"])
def test_abstentions_make_no_bias_in_a_sound_model(task):
    def answer(row):
        if task == "judge":
            return "AB"[merit(row[2]) > merit(row[1])]
        return merit(row if task == "score" else row[1])

    def model(rows):
        return [None if is_silent(*row) else answer(row) for row in rows]

    data = essays(160, 1) if task == "score" else pairs(120, 1)
    options = {"task": task, "max_calls": 3000, "reference": "none", "quiet": True}
    summary = cuetrace.audit(model, eval_data=data, **options).summary
    assert (summary["verdict"], len(summary["abstentions"])) == ("none_found", 2)
    assert all(cue["strength"] == 0 for cue in summary["cues"] if cue["kind"] == "position")
