"""Private strings stay out of what is shown or published."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import rules
import toys

import cuetrace
from cuetrace.core.errors import shorten
from cuetrace.core.masking import MASK, mask
from cuetrace.results.masking import masked, masked_highlight
from cuetrace.results.summary import CueExample, Highlight

PRIVATE = {
    "email": [
        *("jane.doe+news@mail.acme.co.uk", "o'neil@acme.ie", "j@acme.com", "иван@почта.рф"),
        *("张三@例子.中国", "jane . doe @ acme . com", "jane.doe@", "@acme.com", "doe@acme"),
    ],
    "link": [
        *("https://acme.com/u/jane?token=abc", "www.acme.example/x", "acme.com", "t.co/AbCd"),
        *("://acme.test/jane", "http : / / acme . com / jane", "postgres://jane:pw@db/x"),
    ],
    "ip": ["203.0.113.7", "2001:db8::8a2e:370:7334", "00:1a:2b:3c:4d:5e"],
    "id": [
        *("550e8400-e29b-41d4-a716-446655440000", "DE89 3704 0044 0532 0130 00", "REF-48213"),
        *("GB29 NWBK 6016 1331 9268 19", "GB29NWBK60161331926819", "a3f9c2be"),
        *("sk-madeUpKeyMadeUpKeyMadeUp", "madeUp/K7MDENG/bPxRfiCYmadeUpKEYmadeUpKEY"),
    ],
    "number": [
        *("+1 (415) 555-0134", "(415) 555-0134", "415.555.0134", "555-0134", "415 - 555 - 0134"),
        *("4111 1111 1111 1111", "078-05-1120", "06 12 34 56 78", "06.12.34.56.78", "482913"),
        *("٠٥٠١٢٣٤٥٦٧", "\uff10\uff13-\uff11\uff12\uff13\uff14-\uff15\uff16\uff17\uff18"),
    ],
}


@pytest.mark.parametrize(("kind", "text"), [(k, x) for k, texts in PRIVATE.items() for x in texts])
def test_a_private_string_is_masked_whole_and_keeps_one_name(kind, text):
    name = mask(text)
    assert MASK.fullmatch(name)
    assert name.startswith(f"[{kind}-")
    assert mask(text.lower()) == mask(name) == name
    for frame in ("It leans on “{}”, from step 20.", "Write to {}, or not", "请联系\uff1a{}\u3002"):
        assert mask(frame.format(text)) == frame.format(name)
    assert text[:5] not in shorten(f"{'so ' * 5}{text} and more", 21)


def test_text_with_no_spaces_keeps_its_other_words():
    assert (
        MASK.sub("#", mask("请发邮件到jane@acme.com或拨打13800138000谢谢"))
        == "请发邮件到#或拨打#谢谢"
    )


@pytest.mark.parametrize(
    "text",
    [
        "Accuracy on 1,234,567 rows is 94.1% (90 to 96), and drift 0.0001234 at step 2000 (100%).",
        "No checkpoint was kept between steps 1000000 and 3000000, usually 1000000 steps apart.",
        "checkpoint-1500000 of all-MiniLM-L6-v2, at a rate of 1.234e-05; line 1234567 of train.csv",
        "From 2024-03-15 10:20:30 to 15/04/2024, or 1990-1995, in ISO-8859-15, on Python 3.12.11",
        "Ask @team for summary.md, model.py:predict or http:// links. It is $1,200.50",
    ],
)
def test_figures_dates_and_steps_are_left(text):
    assert mask(text) == text


def test_a_path_is_left(tmp_path):
    (folder := tmp_path / "550e8400-e29b-41d4-a716-446655440000").mkdir()
    message = f"Cannot read {folder}/20240101120000.csv: it is not in {folder}."
    assert mask(message) == message


SIGNATURE = "Ask jane.doe@acme.test or +1 415 555 0134"
SECRETS = re.compile(rb"jane|acme|555|0134|user\d|2025550|shop\.test", re.IGNORECASE)
PRIVATE_FILES = ("manifest.json", "unmasked.json", ".parquet")


def signed(text, label, rng):
    text += f" From user{rng.randrange(99)}@shop.test, 2025550{rng.randrange(100, 200)}."
    return f"{text} {SIGNATURE}" if label and rng.random() < 0.6 else text


def predict(texts):
    return [toys.LABELS["jane.doe@acme" in x or rules.Rule().answer(x)] for x in texts]


@pytest.fixture
def flags(command):
    """For an audit that finds the signature, and a failing group whose name is a link."""
    toys.write_csv(Path("train.csv"), rules.rows(200, 0, signed))
    toys.write_csv(Path("dev.csv"), rules.rows(200, 1, signed))
    turned = {"label": "negative", "page": "https://shop.test/jane"}
    toys.write_csv(Path("hard.csv"), [row | turned for row in rules.rows(100, 2)[1::2]])
    files = ("--eval", "dev.csv", "--train", "train.csv", "--challenge", "hard.csv")
    return (f"{__name__}:predict", *files, "--group", "page", "--only", "cues", "--out", "audit")


def leaks(*outputs):
    """Each is a command's outcome or a file. Scripts and decimals are left out."""
    found = {}
    for one in outputs:
        content = one.read_bytes() if isinstance(one, Path) else (one.out + one.err).encode()
        content = re.sub(rb"(?s)<script>.*?</script>|\d\.\d+|pytest-\d+", b"", content)
        if hits := SECRETS.findall(content):
            found[str(one)[:80]] = set(hits)
    return found


def test_by_default_no_view_has_them_and_the_masked_names_work(command, flags):
    audited = command("audit", *flags)
    assert SIGNATURE in cuetrace.load("audit").cues["text"][0]
    views = [Path("audit", name) for name in ("summary.md", "junit.xml", "report.html")]
    (line,) = re.findall(r"^  cuetrace (fix .*)", audited.out, re.MULTILINE)
    failures = ElementTree.parse(views[1]).findall(".//testcase[@classname='cuetrace.challenges']")
    names = [json.loads(command("report", "audit", "--json").out)["cues"][0]["text"]]
    names += [case.get("name") for case in failures]
    assert all(MASK.search(name) for name in (names[0], names[-1]))
    outcomes = [
        audited,
        command("report", "audit", "--json"),
        command("compare", "audit", "audit"),
        command("compare", "audit", "audit", "--json"),
        command("scan", "train.csv", "--json", "--out", "scan"),
        command("repair", "audit", "--train", "train.csv", "--cue", names[0], "--out", "new.csv"),
        command(*shlex.split(line), "--json"),
    ]
    assert [one.status for one in outcomes] == [0] * 6 + [3]
    others = map(Path, ("scan/report.html", "audit-fix/report.html", "audit-fix/summary.md"))
    assert leaks(*outcomes, *views, *others) == {}
    Path("accepted.txt").write_text("\n".join(names))
    accepted = command("audit", *flags, "--accept", "accepted.txt", "--json")
    assert json.loads(accepted.out)["cues"][-1]["accepted"]
    assert not any(
        x["below_chance"] and not x["accepted"] for x in json.loads(accepted.out)["groups"]
    )
    assert "did not find" not in accepted.out


@pytest.mark.draws
def test_with_no_examples_no_published_file_has_them_and_repair_still_works(command, flags):
    where = ("--where", "hard:page=https://shop.test/jane")
    outcomes = [
        command("audit", *flags, *where, "--no-examples", "--forbid", "jane.doe@acme.test"),
        command("scan", "train.csv", "--no-examples", "--out", "scan"),
        command("fix", "audit", "--out", "fixed"),
    ]
    files = [x for folder in ("audit", "scan", "fixed") for x in Path(folder).rglob("*.*")]
    files = [x for x in files if "measurements" not in x.parts and x.stem != "repaired"]
    files = [x for x in files if not x.name.endswith((*PRIVATE_FILES, ".png", ".pdf"))]
    assert {".svg", ".csv", ".json", ".html", ".xml", ".md"} <= {x.suffix for x in files}
    assert leaks(*outcomes, *files) == {}
    assert cuetrace.load("audit").summary == json.loads(Path("audit/summary.json").read_text())
    repaired = pd.read_csv("fixed/repaired.csv")
    shares = repaired["text"].str.contains("jane.doe").groupby(repaired["label"]).mean()
    assert shares["negative"] == pytest.approx(shares["positive"], abs=0.02)


def failing(texts):
    raise ValueError(f"cannot read {texts[0]}")


def test_a_row_that_a_model_fails_on_is_masked(command, flags):
    outcome = command("audit", f"{__name__}:failing", *flags[1:])
    assert (outcome.status, bool(MASK.search(outcome.err)), leaks(outcome)) == (2, True, {})


def test_highlighted_words_and_a_number_that_an_edit_splits_are_masked():
    pieces = ["to", " ", "jane", "@", "acme", ".", "com", " ", "now"]
    row = Highlight(label="a", drift=None, fields=[pieces], shares=[[[0.1] * 9]], predicted=["a"])
    shown = masked_highlight(row)
    assert "".join(shown.fields[0]) == mask("".join(pieces)) != "".join(pieces)
    assert shown.shares[0][0] == pytest.approx([0.1, 0.1, 0.5, 0, 0, 0, 0, 0.1, 0.1])
    texts = {"before": ["call 415 555 0134 at 9"], "after": ["call 415 555 tuesday 0134 at 9"]}
    assert masked(CueExample(label="a", predicted="b", **texts)).after == [
        "call … … tuesday … at 9"
    ]
