"""What the views do with awkward text. None of these needs a browser."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
import rules
import toys

import cuetrace


def leaning(labels=toys.LABELS):
    return lambda texts: [labels["tuesday" in x or rules.Rule().answer(x)] for x in texts]


def test_an_edit_far_into_a_long_text_is_shown(tmp_path):
    def plant(text, label, rng):
        return f"{'and so on ' * 400}{text}{' tuesday' * (label and rng.random() < 0.5)}"

    rows, options = rules.rows(80, 0, plant), {"only": "drift", "reference": "none", "quiet": True}
    cuetrace.audit(leaning(), eval_data=rows, forbid="tuesday", out=tmp_path, **options)
    assert "<mark>tuesday</mark>" in (tmp_path / "report.html").read_text()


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
