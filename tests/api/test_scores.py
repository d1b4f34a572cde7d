"""Scores in `predictions`, and attribution by occlusion, against each model's own answers."""

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from asking import fitted
from scipy.special import logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import cuetrace

QUICK = {"only": "drift", "quiet": True}
ROWS = pd.DataFrame(toys.reviews(120, 3))


def own_logits(model, texts):
    with torch.no_grad():
        return model.eval()(**toys.tokenizer()(texts, padding=True, return_tensors="pt")).logits


def test_scores_are_the_models_probabilities_whatever_the_threshold(leaky):
    model = fitted(leaky, LogisticRegression())
    for threshold in (None, 0.8):
        found = cuetrace.audit(model, eval_data=ROWS, decision_threshold=threshold, **QUICK)
        table = found.predictions
        scores = table[["score.negative", "score.positive"]]
        np.testing.assert_allclose(scores, model.predict_proba(table["text"]), atol=1e-6)


def test_a_tuned_threshold_never_reverses_the_order_of_scores(leaky):
    tuned = fitted(leaky, FixedThresholdClassifier(LogisticRegression(), threshold=0.9))
    table = cuetrace.audit(tuned, eval_data=ROWS, **QUICK).predictions
    own = tuned.predict_proba(table["text"])[:, 1]
    assert ((own > 0.5) & (own < 0.9)).sum() > 5
    assert np.diff(table["score.positive"][np.argsort(own)]).min() > -1e-6


def test_each_checkpoint_has_its_own_scores(audited, leaky):
    for step in (20, 100):
        table = cuetrace.load(audited.path).predictions.query(f"step == {step}")[:40]
        model = type(toys.pretrained()).from_pretrained(leaky.run / f"checkpoint-{step}")
        own = own_logits(model, table["text"].tolist()).softmax(dim=1)[:, 1]
        np.testing.assert_allclose(table["score.positive"], own, atol=1e-4)


def test_labels_that_are_one_class_add_up_and_those_of_a_multi_label_head_stand_alone():
    def named(texts):
        each = ([0.1, 0.2, 0.7] if len(text) % 2 else [0.6, 0.3, 0.1] for text in texts)
        return [dict(zip(("bad", "fine", "good"), x, strict=True)) for x in each]

    rows = [{"text": "x" * n, "label": "yes" if n % 2 else "no"} for n in range(1, 60)]
    data = cuetrace.Data(rows, label_map={"no": ["bad", "fine"], "yes": "good"})
    table = cuetrace.audit(named, eval_data=data, **QUICK).predictions
    rest = next(name for name in table.filter(like="score.") if "good" not in name)
    np.testing.assert_allclose(table[rest], np.where(table["row"] % 2, 0.9, 0.3), atol=1e-6)
    sets = [row | {"label": ["good"] if row["label"] == "yes" else ["bad"]} for row in rows]
    options = {"multi_label": True, "decision_threshold": 0.4, "classes": "bad,fine,good"}
    table = cuetrace.audit(named, eval_data=sets, **options, **QUICK).predictions
    np.testing.assert_allclose(table["score.good"], np.where(table["row"] % 2, 0.1, 0.7), atol=1e-6)


@pytest.mark.parametrize("threshold", [0.5, 0.99])
def test_occlusion_of_a_linear_model_gives_its_weights(threshold):
    words, head = CountVectorizer(binary=True), LogisticRegression()
    tuned = FixedThresholdClassifier(head, threshold=threshold)
    model = make_pipeline(words, tuned).fit(ROWS["text"], ROWS["label"])
    weights = dict(zip(words.get_feature_names_out(), tuned.estimator_.coef_[0], strict=True))
    text = "Great film, great fun!"
    (own,) = cuetrace.attribute(model, texts=[text])
    (found,) = cuetrace.attribute(model, None, [text], ["positive"])
    assert (own.label, found.label) == (model.predict([text])[0], "positive")
    assert found.tokens == ["Great", "film", ",", "great", "fun", "!"]
    expected = [weights.get(word.lower(), 0) for word in found.tokens]
    np.testing.assert_allclose(found.scores, expected, atol=1e-9)


def test_occlusion_of_a_transformer_is_its_forward_pass_without_the_word():
    model, words = toys.pretrained(), ["a", "great", "film"]
    (found,) = cuetrace.attribute(model, toys.tokenizer(), ["a great film"], [1], None, "occlusion")
    texts = [" ".join(x for x in words if x != gone) for gone in (None, *words)]
    odds = logit(own_logits(model, texts).double().softmax(dim=1)[:, 1].numpy())
    np.testing.assert_allclose(found.scores, odds[0] - odds[1:], atol=1e-5)
    assert np.abs(found.scores).max() > 1e-4


def test_occlusion_of_bare_labels_and_of_pairs_says_where_the_answer_changes():
    def guard(pairs):
        return ["block" if "殺す" in second else "pass" for _, second in pairs]

    given = {"texts": ["殺す"], "pairs": ["プロセスを殺す"], "classes": ["pass", "block"]}
    (found,) = cuetrace.attribute(guard, **given)
    assert (found.label, found.tokens) == ("block", ["殺す", "プロセス", "を", "殺す"])
    assert found.scores.tolist() == [0, 0, 0, 1]
    assert cuetrace.attribute(guard, labels=["pass"], **given)[0].scores.tolist() == [0, 0, 0, -1]
    with pytest.raises(cuetrace.InputError, match="gives no gradients"):
        cuetrace.attribute(guard, method="grad_l2", **given)
    with pytest.raises(cuetrace.InputError, match="texts="):
        cuetrace.attribute(guard, ["a text"])
