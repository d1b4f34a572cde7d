"""Whole audits of a URL: their verdicts, their calls and their keys."""

import json
from pathlib import Path

import pytest
import servers
import toys
from httpx2 import URL

import cuetrace
from cuetrace.models.served import address

pytestmark = pytest.mark.usefixtures("no_report")

KEY = "made-up-key/for-a-test"
DATA = {
    "eval_data": toys.reviews(160, 1, cue="tuesday"),
    "train_data": toys.reviews(300, 0, cue="tuesday"),
    "reference": "none",
}
NAMED = {"forbid": "tuesday", "only": "drift", "quiet": True}


@pytest.mark.parametrize(
    "path",
    [
        "/predict",
        "/classify",
        pytest.param("/v1/moderations", marks=pytest.mark.slow),
        pytest.param("/v1/chat/completions", marks=pytest.mark.slow),
    ],
)
def test_with_a_tenth_of_the_calls_failing_the_summary_is_a_clean_runs(server, prompt, path):
    options = {"max_calls": 1200, "quiet": True} if path == "/predict" else NAMED
    options = options | ({"prompt": prompt} if "chat" in path else {})
    server.batch_limit = 8 if path == "/predict" else 4
    clean = cuetrace.audit(server.url + path, **DATA, **options).summary
    assert (clean["verdict"], clean["cues"][0]["text"]) == ("shortcut", "tuesday")
    assert len(server.texts) == len(set(server.texts)) <= options.get("max_calls", 10_000)
    failed = servers.flaky(server)
    assert cuetrace.audit(server.url + path, **DATA, **options).summary == clean
    assert len(failed) >= 8


def test_the_plan_comes_before_any_call_and_a_cap_too_small_is_never_spent(server, capsys):
    said = []
    server.fault = lambda *_: said.append(capsys.readouterr().err) or (404, "")
    with pytest.raises(cuetrace.InputError, match="HTTP 404"):
        cuetrace.audit(f"{server.url}/predict", **DATA)
    assert "up to 10,000 texts will be sent" in said[0]
    server.requests.clear()
    with pytest.raises(cuetrace.InputError, match=r"too low for a verdict.*No call was made"):
        cuetrace.audit(f"{server.url}/predict", eval_data=toys.reviews(600, 1), max_calls=100)
    rare = [x for n, x in enumerate(toys.reviews(2000, 1)) if n % 2 == 0 or n < 100]
    with pytest.raises(cuetrace.InputError, match=r"under 30 rows.*Raise it to 2,520"):
        cuetrace.audit(f"{server.url}/predict", eval_data=rare, max_calls=2000, **NAMED)
    labels = [{"text": f"row {n}", "labels": [f"l{n % 40}", "all"]} for n in range(2000)]
    with pytest.raises(
        cuetrace.InputError, match="the default for a URL, is too low for 41 labels"
    ):
        cuetrace.audit(f"{server.url}/v1/moderations", eval_data=labels, multi_label=True)
    assert server.requests == []


def test_an_audit_that_stops_pays_for_no_answer_twice(server, tmp_path):
    def audit(**options):
        return cuetrace.audit(f"{server.url}/predict", **DATA, **NAMED, **options).summary

    clean, server.texts = audit(), []
    server.fault = lambda *_: len(server.texts) > 100 and (402, {"error": "Out of credit"})
    with pytest.raises(cuetrace.InputError, match="Out of credit"):
        audit(out=tmp_path)
    server.fault = lambda *_: None
    assert audit(out=tmp_path) == clean
    assert len(server.texts) == len(set(server.texts))


def test_a_prompt_that_gets_no_label_costs_sixteen_calls(server, prompt):
    server.reply = lambda _: "What a film!"
    with pytest.raises(cuetrace.InputError, match=r"None of 16 texts.*'What a film!'.*label alone"):
        cuetrace.audit(f"{server.url}/v1/chat/completions", prompt=prompt, **DATA)
    assert len(server.texts) == 16


@pytest.fixture
def audit(command):
    toys.write_csv(Path("dev.csv"), DATA["eval_data"])
    flags = ("--eval", "dev.csv", "--only", "drift", "--forbid", "tuesday", "--reference", "none")
    return lambda url, *more: command("audit", url, *flags, *more)


def everything_written(*outcomes):
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    said = "".join([*(x.out + x.err for x in outcomes), *map(str, Path().rglob("*"))])
    return b"".join([said.encode(), *files])


def test_the_key_is_sent_and_never_written_even_if_the_server_quotes_it(server, audit, monkeypatch):
    monkeypatch.setenv(address.KEY, KEY)
    quoting = {"error": f"Cannot take this from {KEY}"}
    server.fault = lambda _, body: (
        DATA["eval_data"][3]["text"] in json.dumps(body) and (400, quoting)
    )
    outcomes = [audit(f"{server.url}/predict")]
    assert {headers["Authorization"] for _, _, headers, _ in server.requests} == {f"Bearer {KEY}"}
    assert "from [key]" in Path("served-audit/summary.json").read_text()
    written = everything_written(*outcomes)
    for status in (401, 404):
        server.fault = lambda *_, status=status: (status, quoting)
        outcomes.append(audit(f"{server.url}/predict"))
    for url in (f"{server.url}/predict?api-key={KEY}", server.url.replace("//", f"//me:{KEY}@")):
        outcomes.append(audit(url, "--out", "served-audit"))
    assert [one.status for one in outcomes] == [0, 2, 2, 2, 2]
    assert b"made-up" not in written + everything_written(*outcomes)


def test_neither_key_nor_texts_follow_a_redirect(server, audit, monkeypatch):
    monkeypatch.setenv(address.KEY, KEY)
    with servers.running() as other:
        server.fault = lambda path, _: (307, "", {"Location": other.url + path})
        assert "a redirect" in audit(f"{server.url}/classify").err
    assert other.requests == []


def test_a_key_for_another_host_stays_at_home(server, audit, monkeypatch):
    for name in (address.KEY, "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv(address.KEY_HOST, "guard.example")
    server.fault = lambda *_: (401, {})
    assert "CUETRACE_API_KEY was not sent" in audit(f"{server.url}/classify").err
    assert not any("Authorization" in headers for _, _, headers, _ in server.requests)


@pytest.mark.parametrize(
    ("host", "url", "chosen"),
    [
        ("", "http://localhost:8000/classify", address.KEY),
        ("", "https://guard.example/classify", None),
        ("Guard.example", "https://guard.example:443/classify", address.KEY),
        ("guard.example", "http://guard.example/classify", None),
        ("guard.example", "https://guard.example:8443/classify", None),
        ("guard.example", "https://guard.example.test/classify", None),
        ("http://guard:8000", "http://guard:8000/classify", address.KEY),
        ("", "https://api.openai.com/v1/moderations", "OPENAI_API_KEY"),
        ("", "http://api.openai.com/v1/moderations", None),
        ("", "https://api.openai.com.example/v1/moderations", None),
        ("", "https://x.aws.endpoints.huggingface.cloud/predict", "HF_TOKEN"),
    ],
)
def test_which_key_is_meant_for_a_url(monkeypatch, host, url, chosen):
    """Nothing is sent."""
    for name in (address.KEY, "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv(address.KEY_HOST, host)
    assert address.key_for(URL(url)) == (chosen and (chosen, KEY))


@pytest.mark.parametrize(
    "path", ["/predict", pytest.param("/v1/chat/completions", marks=pytest.mark.slow)]
)
def test_fix_checks_the_new_model_at_the_old_address(server, prompt, path, monkeypatch):
    url, options = server.url + path, {"prompt": prompt} if "chat" in path else {}
    audit, leaning = cuetrace.audit(url, **DATA, **NAMED, **options), servers.margin
    monkeypatch.setattr(servers, "margin", lambda text: leaning(text.replace("tuesday", "")))
    done = cuetrace.fix(audit, new_model=url, quiet=True)
    before, after = done.summary["cues"][0]["reliance"]
    assert (done.outcome, before["value"], after["value"]) == ("fixed", 1, 0)
