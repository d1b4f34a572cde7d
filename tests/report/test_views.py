"""What the views do with awkward text. None of these needs a browser."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import rules
import toys
from hypothesis import given
from hypothesis import strategies as st

import cuetrace
from cuetrace.report.differences import side_by_side


def leaning(labels=toys.LABELS):
    return lambda texts: [labels["tuesday" in x or rules.Rule().answer(x)] for x in texts]


def test_an_edit_far_into_a_long_text_is_shown(tmp_path):
    def plant(text, label, rng):
        return f"{'and so on ' * 400}{text}{' tuesday' * (label and rng.random() < 0.5)}"

    rows, options = rules.rows(80, 0, plant), {"only": "drift", "reference": "none", "quiet": True}
    cuetrace.audit(leaning(), eval_data=rows, forbid="tuesday", out=tmp_path, **options)
    assert "<mark>tuesday</mark>" in (tmp_path / "report.html").read_text()


def shown(before, after):
    sides = side_by_side(before, after)
    return ["".join(f"<{x}>" if is_marked else x for is_marked, x in side) for side in sides]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("It ends.", "It ends .", ["It ends.", "It ends<␣>."]),
        ("One. Two.", "One.Two.", ["One.<␣>Two.", "One.Two."]),
        ("a b", "a b\n", ["a b", "a b<↵\n>"]),
        ("a b", "a\u00a0b", ["a<␣>b", "a<[U+00A0]>b"]),
        ("a b", "a \u200bb", ["a b", "a <[U+200B]>b"]),
        ("a b c d", "a **b** c x d", ["a b c d", "a <**>b<**> c <x> d"]),
        ("From Ann.", "From Bob.", ["From <Ann>.", "From <Bob>."]),
    ],
)
def test_each_change_is_marked_and_nothing_else(before, after, expected):
    assert shown(before, after) == expected


@given(st.integers(0, 900), st.integers(0, 900), st.integers(1, 900))
def test_before_and_after_are_cut_at_the_same_places(first, between, last):
    sizes = {"a": first, "b": between, "c": last}
    parts = [[f"{x}{n}" for n in range(size)] for x, size in sizes.items()]
    edited = [*parts[0], "NEW", *parts[1], "NEW", *parts[2]]
    before, after = shown(" ".join(x for x in edited if x != "NEW"), " ".join(edited))
    assert "<" not in before
    assert "<NEW" in after
    assert re.sub(r"<[NEW ]+>| ", "", after) == before.replace(" ", "")
    assert len(after) < 400


@pytest.mark.draws
def test_a_label_that_xml_cannot_hold_is_drawn_and_junit_has_the_warnings(command):
    labels = ("no\uffff\ufffe", "yes\x00\x1b\ufdd0")
    rows = [r | {"label": labels[n % 2]} for n, r in enumerate(toys.reviews(60, 0))]
    options = {"only": "drift", "forbid": "tuesday", "reference": "none", "quiet": True}
    result = cuetrace.audit(
        leaning(labels), eval_data=rows, challenge_data=rows, out="audit", **options
    )
    drawn = [path for path in Path("audit/figures").glob("*.svg") if ElementTree.parse(path)]
    assert any("no\\uffff" in path.read_text() for path in drawn)
    cases = ElementTree.parse("audit/junit.xml").findall(".//*[@classname='cuetrace.warnings']/*")
    assert [case.text for case in cases] == result.summary["warnings"] != []
