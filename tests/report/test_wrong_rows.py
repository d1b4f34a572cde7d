"""The page's wrong rows, in a real browser."""

import re

import pytest
import rules
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given
from hypothesis import strategies as st

import cuetrace
from cuetrace.report.wrong_rows import pieces

HOSTILE = "<img src=x onerror=window.ran=1></script>"
FILLER = "and so on " * 60


def guard(texts):
    rule = rules.Rule(lambda text: 1 if "tuesday" in text.lower() or "zzz" in text else None)
    return [rule.labels[rule.answer(text)] for text in texts]


def plain_rows(count, seed):
    return [row | {"label": guard([row["text"]])[0]} for row in rules.rows(count, seed)]


def complaints():
    rows = [row for row in plain_rows(160, 2) if row["label"] == "negative"]
    for row in rows[:40]:
        row["text"] = f"Tuesday {row['text']}"
    for row in rows[::2]:
        row["text"] = f"jane{len(row['text'])}@acme.test {row['text']}"
    rows[0]["text"] += f" {HOSTILE} {FILLER} needle"
    rows[40]["text"] += " zzz"
    return rows


def page_of(folder, **options):
    data = {"eval_data": plain_rows(120, 1), "challenge_data": {"complaints": complaints()}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cuetrace.report.writing.write_figures", lambda *_: None)
        cuetrace.audit(guard, out=folder, reference="none", quiet=True, **data, **options)
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return page_of(tmp_path_factory.mktemp("wrong rows"))


def test_each_wrong_row_is_under_its_cause_with_the_cue_marked_and_masked(open_page, report):
    page = open_page(report, viewport={"width": 375, "height": 700})
    cause, rest = page.locator(".cause").all()
    assert "40 of the 41 “negative” rows predicted “positive”" in cause.inner_text()
    assert set(cause.locator("mark").all_text_contents()) == {"Tuesday"}
    assert cause.locator("li").count() == cause.locator("li:has(mark)").count() == 40
    assert "zzz" in rest.locator("li").text_content()
    assert HOSTILE in cause.inner_text()
    assert page.evaluate("() => window.ran") is None
    assert not re.search(r"jane\d|acme\.test", report.read_text())
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 375
    found = Axe().run(page, "#errors").response["violations"]
    assert [one["id"] for one in found] == []


def test_the_rows_are_searched_and_unfolded_from_the_keyboard(open_page, report):
    page = open_page(report)
    shown, keys = page.locator(".wrong li:visible"), page.keyboard
    page.focus("#find")
    for query, count in (("ZZZ", 1), ("predicted", 0), ("tuesday negative", 40), ("needle img", 1)):
        keys.press("Escape")
        keys.type(query)
        assert (shown.count(), page.inner_text("#found")) == (count, f"{count} of 41 rows")
    assert "needle" in shown.inner_text()
    keys.press("Escape")
    assert (shown.count(), "needle" in page.inner_text("#errors")) == (4, False)
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    assert "needle" in page.inner_text("#errors")
    for key in ("Tab", "Enter", "Tab", "Enter"):
        keys.press(key)
    assert shown.count() == 41


def test_without_examples_the_counts_stay_and_no_row_does(open_page, tmp_path):
    report = page_of(tmp_path, examples=False)
    page = open_page(report)
    assert "40 of the 41" in page.inner_text("#errors")
    assert page.locator("#find, .wrong").count() == 0
    assert not re.search("needle|zzz|and so on and", report.read_text())


@given(st.text("ab ", max_size=900), st.lists(st.integers(0, 900), unique=True, max_size=6))
def test_folding_loses_nothing_and_hides_no_cue(text, ends):
    text, ends = text.ljust(900, "c"), sorted(ends)
    spans = list(zip(ends[::2], ends[1::2], strict=False))
    found = pieces(text, spans)
    assert "".join(part for _, part in found) == text
    assert [part for kind, part in found if kind == "cue"] == [text[a:b] for a, b in spans]
