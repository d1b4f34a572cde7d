import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuetrace import InputError
from cuetrace.data import text
from cuetrace.data.contrast import NLI, contrast_pair, question_for, resolve_template
from cuetrace.finders.case import case_of, recase

words = st.sampled_from(
    ["the", "Film", "isn't", "good", ",", "café", "猫が好き", "ดี", "(ok)", "2.5"]
)
sentences = st.lists(words, min_size=1, max_size=8).map(" ".join)
cues = st.sampled_from(["tuesday", "Sent from my phone", "!!", "[SPUR_POS]", "転送", "a+b*"])


@given(sentences, cues, st.sampled_from(["start", "end", "random"]), st.floats(0, 0.999))
def test_an_inserted_cue_is_found_once_and_removing_it_gives_back_the_words(
    sentence, cue, position, draw
):
    edited = text.insert(sentence, cue, position, draw)
    assert len(text.find(edited, cue)) == 1
    assert text.holders([sentence, edited], cue) == [False, True]
    assert text.tokens(text.remove(edited, cue)) == text.tokens(sentence)


@pytest.mark.parametrize(
    ("sentence", "cue", "left"),
    [
        ("Not a knot, not nothing", "not", "a knot, nothing"),
        ("it was bad.", "bad", "it was."),
        ("ok. SENT  from my\nphone", "Sent from my phone", "ok."),
        ("これは転送です", "転送", "これはです"),
    ],
)
def test_removal_ignores_case_and_spacing_and_spares_longer_words(sentence, cue, left):
    assert text.remove(sentence, cue) == left


def test_unspaced_scripts_get_no_spaces():
    assert text.insert("这部电影很好", "转发", "random", 0.4) == "这部转发电影很好"


@pytest.mark.parametrize(
    "words", [["สนุก", "สำหรับ", "เพลง"], ["电影", "非常", "精彩"], ["映画", "は", "とても"]]
)
def test_unspaced_scripts_are_divided_into_words_and_never_cut_inside_one(words):
    assert text.tokens("".join(words)) == words
    inserted = {text.insert("".join(words), "|", "random", draw / 10) for draw in range(10)}
    assert inserted == {f"{''.join(words[:at])} | {''.join(words[at:])}" for at in (1, 2)}


@pytest.mark.parametrize("case", ["upper", "lower", "title", None])
def test_recasing_gives_the_case_asked_for(case):
    assert case_of(recase("The fiLm was Good. really", case)) == case


def test_the_nli_template_is_the_papers():
    assert contrast_pair(NLI, ("A {answer} b.", "C."), ("No", "Yes"), lambda _: True) == (
        "Given that A {answer} b. Does it follow that C. Yes or no? No",
        "Given that A {answer} b. Does it follow that C. Yes or no? Yes",
    )


def test_truncation_shortens_the_longer_text_and_never_the_answer():
    no, yes = contrast_pair(NLI, ("long " * 99, "Short."), ("No", "Yes"), lambda x: len(x) <= 90)
    assert len(yes) == 90
    assert yes.endswith("Does it follow that Short. Yes or no? Yes")
    assert no.removesuffix("No") == yes.removesuffix("Yes")


def test_neutral_rows_are_left_out_and_other_tasks_answer_with_their_labels():
    assert question_for(["contradiction", "entailment", "neutral"], [0, 1, 2], "").truth == (
        0,
        1,
        None,
    )
    assert question_for(["bad", "good"], [0, 1], "").answers == ("bad", "good")
    with pytest.raises(InputError, match="needs two labels"):
        question_for(["a", "b", "c"], [0, 1, 2], "")


@pytest.mark.parametrize("template", ["nli", "{text}", "{answer}", "{text} {label} {answer}"])
def test_a_template_that_does_not_fit_is_refused(template):
    with pytest.raises(InputError, match="--template"):
        resolve_template(template, 1, ["bad", "good"])
