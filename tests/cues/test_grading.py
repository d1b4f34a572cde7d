from pathlib import Path

import pytest

from cuetrace.grading.weights import SHORTCUT, WEIGHTS, grade, weighed, weight
from cuetrace.results.evidence import read_evidence


def evidence(code, **figures):
    return read_evidence({"code": code, **figures})


STRONG = evidence("edit", rate=0.95, control=0.02)
COMMON = evidence("marks", own=0.5, others=0.0, rows=200)
RARE = evidence("marks", own=0.02, others=0.0, rows=8)
USUAL = evidence("marks", own=0.1, others=0.0, rows=40)
SPARE, NEEDED = (evidence("left_without", kept=kept) for kept in (1.0, 0.1))
MEANS, ODD, CONTRARY = (
    evidence("meaning", by_reference=rank, by_name=rank, closeness=0.3)
    for rank in (0.995, 0.5, 0.1)
)
IS_THE_LABEL = evidence("meaning", by_reference=0.3, by_name=1.0, closeness=0.6)


def form(name):
    return evidence("form", form=name)


def shifts(highest, lowest, asked=False):
    return evidence("shifts", highest=highest, lowest=lowest, real=0.03, asked=asked)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([STRONG, COMMON, ODD, SPARE], "shortcut"),
        ([STRONG, COMMON, MEANS, SPARE], "expected"),
        ([STRONG, COMMON, ODD, NEEDED], "expected"),
        ([STRONG, USUAL, ODD, SPARE], "suspect"),
        ([STRONG, RARE, ODD, SPARE], "unjudged"),
        ([STRONG, USUAL, ODD, SPARE, evidence("link_weakens", own=0.0, others=0.0)], "shortcut"),
        ([STRONG, COMMON, ODD, SPARE, evidence("feeling")], "expected"),
        ([STRONG, COMMON, CONTRARY, SPARE, evidence("feeling")], "shortcut"),
        ([STRONG, COMMON, ODD, SPARE, evidence("woven")], "unjudged"),
        ([STRONG, COMMON, MEANS, NEEDED, form("hashtag")], "shortcut"),
        ([STRONG, COMMON, MEANS, NEEDED, form("name")], "expected"),
        ([STRONG, COMMON, IS_THE_LABEL, SPARE, form("name")], "expected"),
        ([STRONG, COMMON, MEANS, SPARE, form("identity")], "shortcut"),
        ([STRONG, MEANS, evidence("forbidden")], "shortcut"),
        (
            [
                STRONG,
                evidence("not_followed", margin=0.15, lead=0.1, most=None),
                evidence("forbidden"),
            ],
            "unused",
        ),
        ([evidence("too_few_rows")], "unjudged"),
        ([evidence("swap", rate=0.7, control=0.5)], "suspect"),
        ([evidence("misleads", accuracy=0.1, high=0.2, chance=0.5)], "shortcut"),
        ([evidence("misleads", accuracy=0.1, high=0.6, chance=0.5)], "unjudged"),
        ([shifts(0.99, 0.02), form("name")], "suspect"),
        ([shifts(0.9, 0.1), form("name")], "unjudged"),
        ([shifts(0.9, 0.1, asked=True), form("name")], "suspect"),
    ],
)
def test_each_grade_follows_from_its_evidence(found, expected):
    assert grade(found) == grade(weighed(found)) == expected


def test_a_footer_passes_the_bar_by_far_and_its_points_add_up():
    footer = [STRONG, COMMON, ODD, SPARE, evidence("fit", fit=1.0, position="end")]
    assert sum(one.weight for one in weighed(footer)) == pytest.approx(weight(footer), abs=0.03)
    assert weight(footer) > 2 * SHORTCUT


def test_the_docs_give_the_table_of_weights():
    page = (Path(__file__).parents[2] / "docs/methods.md").read_text("utf-8")
    table = page.partition("| Sign |")[2].partition("\n\n")[0].replace("\N{MINUS SIGN}", "-")
    assert [float(row.split("|")[-2]) for row in table.splitlines()[2:]] == [*WEIGHTS.values()]
