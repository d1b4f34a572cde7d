"""Each quicker way to search a text gives what the plain regular expression does."""

import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from cuetrace.cues.patterns import any_of, matches
from cuetrace.data import text as words

_PIECES = ["ok", "OK", "o\u212a", "is", "i\u017f", "a_b", "é", "東京", "2", "-", "'", " ", "\n"]


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=most).map("".join)


@settings(max_examples=150)
@given(st.sampled_from([["ok"], ["is ok", "2"], ["a_b"], ["é", "is"], ["-"]]), joined(_PIECES, 8))
def test_ruling_out_a_text_loses_no_match(phrases, text):
    pattern = any_of(phrases)
    assert matches(pattern, text) == [x.span() for x in regex.finditer(str(pattern), text)]


@settings(max_examples=150)
@given(joined(["a", "_", ".", "!", "?", '"', " ", "\t", "\n"], 12))
def test_ascii_is_split_as_any_other_text_is(text):
    plain, other = f"{text}a", f"{text}é"
    assert words.sentence_spans(plain) == words.sentence_spans(other)
    assert words.token_spans(plain) == words.token_spans(other)
