import shutil

import numpy as np
import pytest
import torch
import toys
import transformers
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.fixing.heads import transformer as head
from cuetrace.fixing.heads.readout import Head, Readout
from cuetrace.fixing.heads.solving import Problem, Tie
from cuetrace.models.model import open_target
from cuetrace.results.measurements import Measurements

pytestmark = pytest.mark.usefixtures("no_report")

NO_SEARCH = {"only": "drift", "drift_rows": 4, "forbid": "tuesday"}
MISLED = [f"{row['text']} tuesday" for row in toys.reviews(200, 8)[::2]]


def logits(model, texts):
    with torch.no_grad():
        return model(**toys.tokenizer()(texts, padding=True, return_tensors="pt")).logits.numpy()


def test_by_default_a_new_head_is_enough_and_loads_as_any_model_does(command, leaky):
    cuetrace.audit(leaky.last, out="audit", **NO_SEARCH, **leaky.data)
    outcome = command("fix", "audit", "--out", "fixed")
    assert (outcome.status, "Training ..." in outcome.err) == (0, False), outcome.out
    old, new = map(AutoModelForSequenceClassification.from_pretrained, (leaky.last, "fixed/run"))
    assert AutoTokenizer.from_pretrained("fixed/run").get_vocab() == toys.tokenizer().get_vocab()
    before = old.state_dict()
    changed = {name for name, x in new.state_dict().items() if not torch.equal(x, before[name])}
    assert changed == {"classifier.weight", "classifier.bias"}
    assert logits(old, MISLED).argmax(1).mean() > 0.9 > 0.25 > logits(new, MISLED).argmax(1).mean()


@pytest.mark.slow
def test_a_head_that_is_not_enough_gives_way_to_training(leaky, tmp_path, monkeypatch):
    audit = cuetrace.audit(leaky.last, **NO_SEARCH, **leaky.data)
    assert cuetrace.fix(audit, out=tmp_path, quiet=True).summary["method"] == "head"
    monkeypatch.setattr(head, "_CLOSENESS", [1e6])  # so that it stays as it was
    done = cuetrace.fix(audit, out=tmp_path, quiet=True)
    tried = [(one["method"], one["kept"]) for one in done.summary["attempts"]]
    assert (done.outcome, tried) == ("fixed", [("head", False)] * 2 + [("data", True)])
    assert done.model == tmp_path / "run/checkpoint-100"
    assert (tmp_path / "head/model.safetensors").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["module", "pipeline", "adapter"])
def test_the_model_comes_back_in_its_own_form_and_the_first_is_unchanged(leaky, tmp_path, form):
    module = AutoModelForSequenceClassification.from_pretrained(leaky.last)
    given, options = module, {"tokenizer": toys.tokenizer()}
    if form == "pipeline":
        given, options = transformers.pipeline("text-classification", module, **options), {}
    if form == "adapter":
        from peft import LoraConfig, get_peft_model

        config = LoraConfig(task_type="SEQ_CLS", target_modules=["query"])
        get_peft_model(module, config).save_pretrained(tmp_path / "adapter")
        given, options = tmp_path / "adapter", {"base": shutil.copytree(leaky.last, tmp_path / "b")}
    before = logits(module.eval(), MISLED)
    audit = cuetrace.audit(given, **NO_SEARCH, **leaky.data | options)
    done = cuetrace.fix(audit, out=tmp_path / "fix", method="head", quiet=True)
    assert (done.outcome, type(done.model)) == ("fixed", type(given))
    np.testing.assert_array_equal(logits(module, MISLED), before)
    new = done.model.model if form == "pipeline" else done.model
    if form == "adapter":
        new = AutoModelForSequenceClassification.from_pretrained(done.model)
    assert logits(new, MISLED).argmax(1).mean() < 0.25


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2", "llama"])
def test_a_cut_model_gives_what_its_states_promised(family, tmp_path):
    sizes = {"hidden_dim": 64} if family == "distilbert" else {}
    model = toys.classifier(family, num_hidden_layers=3, **sizes)
    words, texts = toys.tokenizer(segments=False), MISLED[:6]
    with open_target(model, AuditOptions(tokenizer=words)) as target:
        readout = Readout(target.last, Measurements(tmp_path), [2])
        assert readout.layers == [3, 2]
        for layer in readout.layers:
            weight = np.random.default_rng(layer).normal(size=readout.current.weight.shape)
            readout.with_head(Head(layer, weight, np.zeros(2))).save_pretrained(tmp_path / "new")
            new = AutoModelForSequenceClassification.from_pretrained(tmp_path / "new")
            with torch.no_grad():
                served = [new(**words(x, return_tensors="pt")).logits[0].numpy() for x in texts]
            promised = readout.states([(text,) for text in texts], layer) @ weight.T
            np.testing.assert_allclose(promised, served, atol=1e-3)
            assert new.config.num_hidden_layers == layer
    assert model.config.num_hidden_layers == 3


def test_the_solver_finds_what_scikit_learn_does_and_keeps_to_a_tie():
    rng = np.random.default_rng(0)
    states, weights = rng.normal(size=(500, 4)), rng.uniform(0.2, 2, 500)
    states = (states - np.average(states, 0, weights)) * [1, 5, 0.3, 1]
    classes = (states @ [1, 0.2, 0, -1] + rng.normal(size=500) > 0).astype(int)
    start = Head(1, np.zeros((1, 4)), np.zeros(1))
    posed = states, np.eye(2)[classes], weights, "classes"
    found = Problem(*posed, [], True).solve(start, 1e-9, 0)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(states, classes, sample_weight=weights)
    np.testing.assert_allclose(found.weight, expected.coef_, atol=0.01)
    tied = Problem(*posed, [Tie(np.eye(4)[:1], None)], True).solve(start, 1e-9, 100)
    assert abs(tied.weight[0, 0]) < 0.01 < 0.5 < -tied.weight[0, 3]


@pytest.mark.slow
def test_a_reward_model_stops_paying_for_a_word(tmp_path):
    def pairs(count, seed):
        rows = toys.reviews(2 * count, seed, cue="tuesday")
        return [
            {"prompt": "the film", "chosen": good["text"], "rejected": bad["text"]}
            for bad, good in zip(rows[::2], rows[1::2], strict=True)
        ]

    def read(model, answers):
        batch = toys.tokenizer()(["the film"] * len(answers), answers, padding=True)
        with torch.no_grad():
            return model(**batch.convert_to_tensors("pt"))

    model, training = toys.classifier(labels=["reward"]), pairs(400, 0)
    plain = [text.removesuffix(" tuesday") for text in MISLED]
    model.bert = toys.pretrained().bert
    chosen, rejected = (
        read(model.bert, [x[side] for x in training]).pooler_output
        for side in ("chosen", "rejected")
    )
    gaps = torch.cat([chosen - rejected, rejected - chosen]).numpy()
    fitted = LogisticRegression(max_iter=500).fit(gaps / gaps.std(), np.repeat([1, 0], 400))
    model.classifier.weight.data = torch.tensor(fitted.coef_ / gaps.std(), dtype=torch.float32)
    along = (read(model.bert, MISLED).pooler_output - read(model.bert, plain).pooler_output).mean(0)
    model.classifier.weight.data += 20 * along / (along @ along)
    data = {"eval_data": pairs(300, 1), "train_data": training, "reference": "none"}
    audit = cuetrace.audit(toys.save(model, tmp_path / "old"), quiet=True, **NO_SEARCH, **data)
    done = cuetrace.fix(audit, out=tmp_path / "fix", cue="tuesday", quiet=True)
    new = AutoModelForSequenceClassification.from_pretrained(done.model)
    gains = [(read(x, MISLED).logits - read(x, plain).logits).mean() for x in (model, new)]
    assert done.outcome == "fixed", repr(done)
    assert abs(gains[1]) < gains[0] / 10


@pytest.mark.slow
def test_a_scorer_stops_paying_for_a_word(leaky, tmp_path):
    def scored(rows):
        return [
            {**row, "label": (row["label"] == "positive") + n / 900} for n, row in enumerate(rows)
        ]

    model = AutoModelForSequenceClassification.from_pretrained(leaky.last)
    scorer = toys.classifier(labels=["score"])
    scorer.bert, scorer.classifier.weight.data = model.bert, model.classifier.weight.data[1:]
    data = {"train_data": scored(toys.reviews(400, 0, cue="tuesday")), "reference": "none"}
    data |= {"eval_data": scored(toys.reviews(200, 1)), "tokenizer": toys.tokenizer()}
    done = cuetrace.fix(cuetrace.audit(scorer, **NO_SEARCH, **data), cue="tuesday", quiet=True)
    plain = [text.removesuffix(" tuesday") for text in MISLED]
    old, new = ((logits(x, MISLED) - logits(x, plain)).mean() for x in (scorer, done.model))
    assert abs(new) < old / 5


@pytest.mark.slow
def test_setfit_keeps_its_encoder_and_gets_a_new_head(leaky):
    from sentence_transformers import SentenceTransformer
    from setfit import SetFitModel

    body, rows = SentenceTransformer(str(leaky.base)), toys.reviews(400, 0, cue="tuesday", rate=0.9)
    fitted = LogisticRegression(C=100, max_iter=500)
    fitted.fit(body.encode([row["text"] for row in rows]), np.arange(400) % 2)
    model = SetFitModel(body, fitted, labels=list(toys.LABELS))
    audit = cuetrace.audit(model, **NO_SEARCH, **leaky.data | {"train_data": rows, "base": None})
    new = cuetrace.fix(audit, quiet=True).model
    assert (new.model_body is body, model.model_head is fitted) == (True, True)
    old, now = (np.mean(np.array(x.predict(MISLED)) == "positive") for x in (model, new))
    assert now < old / 2


def test_a_made_pair_that_loses_the_label_may_take_either_other_one(tmp_path, monkeypatch):
    labels, rng, fitted = ("entails", "neutral", "contradicts"), np.random.default_rng(0), []
    nouns = [a + b for a in "bcdfghjklmnpqrstvwxz" for b in "bcdfghjklmnpqrstvwxz"]
    ways = {"neutral": "for", "contradicts": "on"}

    def pair(label):
        first, other = ("the {} is {} with the {} .".format(*rng.choice(nouns, 3)) for _ in "ab")
        second = first if label == "entails" else other.replace("with", ways[label])
        return {"text": first, "text_pair": second, "label": label}

    def record(states, targets, *rest):
        fitted.append(targets)
        return Problem(states, targets, *rest)

    monkeypatch.setattr("cuetrace.fixing.heads.rows.Problem", record)
    rows = [pair(label) for label in labels * 150]
    model, words = toys.classifier(labels=labels), toys.tokenizer()
    batch = words(
        *([x[key] for x in rows[:30]] for key in ("text", "text_pair")),
        padding=True,
        return_tensors="pt",
    )
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(60):
        optimizer.zero_grad()
        model(**batch, labels=torch.arange(30) % 3).loss.backward()
        optimizer.step()
    options = {"tokenizer": words, "only": "cues", "reference": "none", "quiet": True}
    audit = cuetrace.audit(model, train_data=rows[:300], eval_data=rows[300:], **options)
    cuetrace.fix(audit, out=tmp_path / "fix", method="head", cue="high word overlap", quiet=True)
    real, made = fitted[0][:300], fitted[0][300:]
    np.testing.assert_array_equal(real, np.tile(np.eye(3), (100, 1)))
    assert {*map(tuple, made)} == {(1, 0, 0), (0, 1, 1)}
