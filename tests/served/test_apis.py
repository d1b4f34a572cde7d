"""Each API's answers are the server's own, whatever goes wrong on the way."""

import json
import time
from email.utils import formatdate

import httpx2
import numpy as np
import pytest
import servers
import toys
from scipy.special import expit, softmax

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models.model import open_target
from cuetrace.models.served import client

TEXTS = [row["text"] for row in toys.reviews(40, 1, cue="tuesday")]
REAL_WAIT = client.WAIT
OWN = expit([servers.margin(text) for text in TEXTS])


def asked(url, texts=TEXTS, **options):
    """The model, and its probabilities."""
    with open_target(url, AuditOptions.checked(**options)) as target:
        model = target.last
        model.expect_labels(toys.LABELS)
        model.expect_fields(["text"])
        scores = model.scores([(text,) for text in texts])
        return model, expit(scores) if model.multi_label else softmax(scores, axis=1)


@pytest.mark.parametrize(
    ("path", "api"),
    [
        ("/predict", None),
        ("", "tei"),
        ("/classify", None),
        ("/v1/chat/completions", None),
        ("/v1/", "chat"),
    ],
)
def test_the_probabilities_and_labels_are_the_servers(server, prompt, path, api):
    options = {"prompt": prompt, "served_model": "mini"} if "v1" in path else {}
    model, found = asked(server.url + path, api=api, **options)
    assert model.labels == toys.LABELS
    np.testing.assert_allclose(found[:, 1], OWN, atol=1e-6)
    assert len(server.texts) == len(TEXTS)
    assert server.requests[-1][1].get("model") == options.get("served_model")


def test_classes_rename_teis_outputs_in_its_order_and_may_not_contradict_vllm(server):
    for classes, column in (("bad,good", 1), ("positive,negative", 0)):
        found = asked(f"{server.url}/predict", classes=classes)[1]
        np.testing.assert_allclose(found[:, column], OWN, atol=1e-6)
    with pytest.raises(cuetrace.InputError, match="in the model's order"):
        asked(f"{server.url}/classify", classes="positive,negative")


def test_a_multi_label_head_behind_tei_gets_a_sigmoid_for_each_label(server):
    found = asked(f"{server.url}/predict", multi_label=True)[1]
    np.testing.assert_allclose(found[:, 0], expit(1), atol=1e-6)


def test_a_moderations_flags_are_its_answers_whatever_its_scores(server):
    url = f"{server.url}/v1/moderations"
    assert (asked(url)[1].argmax(axis=1) == (OWN > 0.5)).all()
    server.flags_films = True
    model, found = asked(url, multi_label=True)
    assert model.labels == ("film", "praise")
    assert (found > 0.5).tolist() == [
        ["film" in x, y > 0.5] for x, y in zip(TEXTS, OWN, strict=True)
    ]
    raw = asked(url, multi_label=True, decision_threshold=0.1)[1]
    np.testing.assert_allclose(raw[:, 1], OWN / 4, atol=1e-6)


@pytest.mark.parametrize("has_info", [True, False])
def test_the_batch_limit_is_read_or_learned(server, has_info):
    server.has_info, server.batch_limit = has_info, 5
    texts = [f"{text} {n}" for n in range(5) for text in TEXTS]
    np.testing.assert_allclose(
        asked(f"{server.url}/predict", texts, concurrency=1)[1][:40, 1], OWN, atol=1e-6
    )
    sizes = [len(body["inputs"]) for _, body, *_ in server.requests if body]
    assert sum(size > 5 for size in sizes) == (0 if has_info else 3)
    assert max(sizes[-20:]) >= 4


def test_requests_run_side_by_side_up_to_the_limit(server, prompt):
    server.fault = lambda *_: time.sleep(0.03)
    asked(f"{server.url}/v1/chat/completions", prompt=prompt, concurrency=5)
    assert server.most_open == 5


@pytest.mark.parametrize(
    "header", [lambda: 0.3, lambda: formatdate(time.time() + 1.4, usegmt=True)]
)
def test_retry_after_is_kept_to(server, header):
    server.fault = lambda *_: len(server.requests) == 1 and (429, {}, {"Retry-After": header()})
    asked(f"{server.url}/classify", TEXTS[:2])
    assert 0.3 <= server.requests[1][3] - server.requests[0][3] < 5


def test_waits_grow_and_a_server_that_stays_busy_stops_the_audit(server, monkeypatch):
    waits = []
    monkeypatch.setattr(client, "WAIT", REAL_WAIT)
    monkeypatch.setattr(client.Client, "_sleep", lambda _, x: x > 0 and waits.append(x))
    server.fault = lambda *_: (503, {"error": {"message": "no healthy upstream"}})
    with pytest.raises(cuetrace.InputError, match=r"HTTP 503 \(no healthy upstream\).*are kept"):
        asked(f"{server.url}/classify", TEXTS[:2])
    assert [int(2 * x) for x in waits] == [1, 2, 4, 8, 16, 32, 60, 60, 60]
    server.fault = lambda *_: (429, {}, {"Retry-After": 86400})
    with pytest.raises(cuetrace.InputError, match="wait of 86,400 seconds"):
        asked(f"{server.url}/classify", TEXTS[:2])
    assert len(waits) == 9


def test_a_request_that_times_out_is_sent_again(server, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", httpx2.Timeout(0.3))
    server.fault = lambda *_: time.sleep(1) if len(server.requests) == 1 else None
    np.testing.assert_allclose(asked(f"{server.url}/classify", TEXTS[:2])[1][:, 1], OWN[:2])
    assert len(server.requests) >= 2


def test_one_text_that_the_server_cannot_take_costs_no_other_its_answer(server):
    server.fault = lambda _, body: "poison" in json.dumps(body) and (424, {"error": "score is NaN"})
    model, found = asked(f"{server.url}/predict", [*TEXTS[:6], "so " * 200, "poison", *TEXTS[6:]])
    np.testing.assert_allclose(np.delete(found, [6, 7], axis=0)[:, 1], OWN, atol=1e-6)
    assert np.isnan(found[6:8]).all()
    assert [one.reason for one in model.abstentions.values()] == ["rejected", "failed"]
    assert model.api.batch_size == 8


@pytest.mark.parametrize("fault", [(400, {"error": "Out of credit"}), (200, "Out of credit")])
def test_a_server_that_comes_to_fail_on_everything_has_not_abstained(server, fault):
    server.fault = lambda *_: len(server.texts) >= 8 and fault
    with pytest.raises(cuetrace.InputError, match=r"every text.*Out of credit") as raised:
        asked(f"{server.url}/classify", concurrency=1, classes=toys.LABELS)
    assert [text for (text,) in raised.value.kept] == TEXTS[:8]


def test_a_chat_server_is_sent_only_the_settings_that_it_takes(server, prompt):
    def fault(_, body):
        for name in ("max_tokens", "temperature", "logprobs"):
            if name in body:
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                return 400, {"error": {"message": message}}
        return None

    server.fault = fault
    found = asked(f"{server.url}/v1/chat/completions", prompt=prompt)[1]
    np.testing.assert_allclose(found[:, 1], OWN > 0.5, atol=1e-6)
    with pytest.raises(cuetrace.InputError, match="needs log probabilities"):
        asked(f"{server.url}/v1/chat/completions", prompt=prompt, decision_threshold=0.3)


def test_an_objection_to_one_text_changes_no_setting(server, prompt):
    server.fault = lambda _, body: "hot" in str(body) and (422, {"detail": [{"input": 0}, body]})
    texts = ["fun", "hot", "dull"]
    model, _ = asked(f"{server.url}/v1/chat/completions", texts, prompt=prompt, concurrency=1)
    assert [*model.abstentions] == [("hot",)]
    assert [body["temperature"] for _, body, *_ in server.requests] == [0, 0, 0]


def test_a_json_prompt_is_the_request_and_a_rows_braces_stay_text(server, tmp_path):
    messages = [
        {"role": "system", "content": 'Say {"a": 1}'},
        {"role": "user", "content": "{text}"},
    ]
    request = {"messages": messages, "temperature": 0.5, "logprobs": None, "seed": 1}
    (path := tmp_path / "prompt.json").write_text(json.dumps(request))
    asked(f"{server.url}/v1/chat/completions", [text := 'fun {labels} \\1 "\ud83d'], prompt=path)
    assert server.requests[0][1] == {
        "messages": [messages[0], {"role": "user", "content": text}],
        **{"temperature": 0.5, "max_tokens": 512, "seed": 1, "stream": False},
    }


def test_a_served_row_is_explained(server, capsys):
    (found,) = cuetrace.attribute(f"{server.url}/predict", texts=["dull on tuesday"])
    assert (found.label, found.scores.round(4).tolist()) == ("positive", [-2, 0, 5])
    assert f"calls: {len(server.texts)} texts" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("/score", {}, "--api tei"),
        ("/v2/classify", {}, "HTTP 404 .Not Found.. Check the URL"),
        ("/v1/chat/completions", {}, "needs a prompt"),
        ("/v1/chat/completions", {"prompt": "missing.txt"}, "Cannot read the prompt"),
        ("/v1/chat/completions", {"prompt": toys.__file__}, "needs {text}, and"),
        ("/predict", {"prompt": "prompt.txt"}, "is for chat models"),
        ("/predict", {"concurrency": 0}, "--concurrency"),
    ],
)
def test_bad_input_is_refused(server, path, options, message):
    with pytest.raises(cuetrace.InputError, match=message):
        asked(server.url + path, **options)


def test_a_server_that_has_stopped_is_told_at_once_and_its_flags_need_a_url():
    with servers.running() as server:
        url = f"{server.url}/classify"
    with pytest.raises(cuetrace.InputError, match="Cannot reach the server"):
        asked(url)
    with pytest.raises(cuetrace.InputError, match="--api is for a model behind a server"):
        asked("runs/reviews", api="tei")
