"""Edits that add no content keep every word, and leave code alone."""

import re

import pytest
from markdown import markdown

from cuetrace.finders.markdown import BOLD, HEADINGS, LISTS, Markdown
from cuetrace.finders.padding import Padding

CODE = "```python\n# a comment\nx = 2 ** 3 ** 2\n- 1\n```"
TEXT = f" First things come first. Then `a**b**c` runs!\n\n{CODE}\n\nThat is all."
TAGS = {BOLD: "<strong>", LISTS: "<li>", HEADINGS: "<h2>"}


def html(text):
    """By another parser than the finder's."""
    return markdown(text.strip(), extensions=["fenced_code"])


@pytest.mark.parametrize(
    ("name", "mark"), [(BOLD, "**"), (LISTS, "-"), (LISTS, "1."), (HEADINGS, "##")]
)
def test_markdown_is_added_and_taken_out_around_code(name, mark):
    cue = Markdown(name, mark=mark)
    assert not cue.holds([(TEXT,)])[0]
    ((edited,),) = cue.intervention.treat([(TEXT,)], [0.3])
    assert TAGS[name] in html(edited)
    assert CODE in edited
    assert "`a**b**c`" in edited
    words = [word for word in re.findall(r"[A-Za-z]+", edited) if word != "Answer"]
    assert words == re.findall(r"[A-Za-z]+", TEXT)
    ((bare,),) = cue.intervention.remove([(edited,)])
    assert cue.holds([(edited,), (bare,)]).tolist() == [True, False]
    assert TAGS[name] not in html(bare)


@pytest.mark.parametrize("padding", ["filler", "repeats", "words"])
@pytest.mark.parametrize("answer", ["Yes", "。", "短い答えです。", "one two " * 40])
def test_a_padded_answer_is_the_longer_by_half(padding, answer):
    cue, rival = Padding("", 1, padding=padding, words=("so", "then")), "word " * 30
    ((_, padded, same),) = cue.intervention.treat([("prompt", answer, rival)], [0.5])
    assert same == rival
    assert padded.startswith(answer.rstrip())
    assert cue.holds([("", padded, "word " * 44)])[0]
