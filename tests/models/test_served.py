"""Where the audit could score another model than the served one, it is right or it says no."""

import json
import os

import graphs
import numpy as np
import pandas as pd
import peft
import pytest
import torch
import toys
from families import ENDS, TEXTS, build, own_logits
from safetensors.torch import load_file, save_file
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from torch import nn
from transformers import BertForSequenceClassification, TextClassificationPipeline, pipeline

import cuetrace
from cuetrace.core.settings import AuditOptions
from cuetrace.models import sentence_encoder
from cuetrace.models.model import open_target
from cuetrace.models.transformers import files, hub
from cuetrace.report.wording.model_caveats import MODEL_DOUBTS

ROWS = pd.DataFrame(toys.reviews(60, 5))
INPUTS = [(text,) for text in ROWS["text"][:30]]


def logits(model, inputs=INPUTS, **options):
    with open_target(model, AuditOptions(**options)) as target:
        return target.last.logits(inputs)


def doubts(model, **options):
    with open_target(model, AuditOptions(**options)) as target:
        return [one.code for one in target.last.caveats() if one.code in MODEL_DOUBTS]


def with_weights(folder, name, weights):
    save_file(load_file(folder / name) | weights, folder / name, {"format": "pt"})
    return folder


class Deeper(BertForSequenceClassification):
    def __init__(self, config):
        super().__init__(config)
        self.middle = nn.Linear(48, 48)


class SameWeights(BertForSequenceClassification):
    """Nothing in its files shows whether its forward pass is the standard one."""


def test_trained_weights_that_would_go_unused_are_refused(tmp_path):
    toys.save(Deeper(toys.classifier().config), tmp_path)
    with pytest.raises(cuetrace.InputError, match=r"'middle.bias', 'middle.weight'.*the module"):
        logits(tmp_path)


def test_weights_that_no_answer_depends_on_are_no_fault(tmp_path):
    model, words = build("roberta")
    names = ["roberta.pooler.dense.bias", "lm_head.bias", "loss_fn.weight", "class_weights"]
    spare = {name: torch.ones(2) for name in names}
    with_weights(toys.save(model, tmp_path, words), "model.safetensors", spare)
    found = logits(tmp_path, [(text,) for text in TEXTS])
    np.testing.assert_allclose(found, own_logits(model, words), atol=1e-4)


def test_a_class_that_transformers_lacks_is_a_doubt_until_its_module_is_passed(tmp_path):
    model = SameWeights(toys.classifier().config)
    assert doubts(toys.save(model, tmp_path / "mine")) == ["own_class"]
    assert doubts(model, tokenizer=toys.tokenizer()) == []
    assert doubts(toys.save(toys.classifier(), tmp_path / "standard")) == []


def test_sliding_windows_are_a_doubt_until_a_length_is_given(tmp_path):
    (toys.save(toys.classifier(), tmp_path) / "model_args.json").write_text('{"sliding_window": 1}')
    assert (doubts(tmp_path), doubts(tmp_path, max_length=32)) == (["sliding_window"], [])


def lora(folder, model, words=None, **options):
    toys.save(model.base_model, folder / "base", words)
    model.name_or_path = str(folder / "base")
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS"), **options)
    adapted.save_pretrained(folder / "adapter")
    return folder / "adapter"


def test_an_adapters_weights_that_would_go_unused_are_refused(tmp_path):
    adapter = lora(tmp_path, toys.classifier())
    assert doubts(adapter) == []
    extra = {"base_model.model.middle.weight": torch.ones(48, 48)}
    with pytest.raises(cuetrace.InputError, match=r"would leave out .*middle"):
        logits(with_weights(adapter, "adapter_model.safetensors", extra))


def test_an_unrecorded_pad_token_is_a_doubt_only_if_texts_end_with_the_end_token(tmp_path):
    for name, specials in (("bare", False), ("ended", True)):
        model = toys.classifier("llama", **ENDS, pad_token_id=None)
        words = toys.tokenizer(segments=False, specials=specials, pad=False)
        words.eos_token = "[SEP]"
        adapter = lora(tmp_path / name, model, words)
        assert doubts(adapter) == (["pad_token"] if specials else [])
    model.config.pad_token_id = words.eos_token_id
    model.config.save_pretrained(adapter)
    assert doubts(adapter) == []
    found = logits(adapter, [(text,) for text in TEXTS])
    np.testing.assert_allclose(found, own_logits(model, words), atol=1e-5)


def test_an_adapters_base_is_fetched_at_its_revision(tmp_path, monkeypatch):
    model = toys.classifier(initializer_range=0.2)
    adapter = lora(tmp_path, model, revision="v1")
    config = json.loads((adapter / "adapter_config.json").read_text())
    config["base_model_name_or_path"] = "someone/revised"
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    snapshots = {"v1": tmp_path / "base", None: toys.save(build("bert")[0].bert, tmp_path / "new")}
    with_weights(snapshots[None], "model.safetensors", {"pooler.dense.bias": torch.ones(48)})
    monkeypatch.setattr(hub, "snapshot_download", lambda _, revision, **__: snapshots[revision])
    monkeypatch.setattr(files, "_download", files._download.__wrapped__)
    for options in ({}, {"base": "someone/revised"}):
        found = logits(adapter, [(text,) for text in TEXTS], **options)
        np.testing.assert_allclose(found, own_logits(model, toys.tokenizer()), atol=1e-5)


def test_a_classifier_never_stands_in_for_the_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(sentence_encoder, "ENGLISH", str(tmp_path / "absent"))
    model = toys.classifier()
    head, bare = (str(toys.save(x, tmp_path / n)) for n, x in (("a", model), ("b", model.bert)))
    chosen = [sentence_encoder.choose_encoder(None, TEXTS, base)[0] for base in (head, bare)]
    assert chosen == [None, bare]


class PaddingShows(nn.Module):
    """Its answers change with the batch's length, but only on texts longer than a few words."""

    def __init__(self):
        super().__init__()
        self.inner = toys.classifier()

    def forward(self, input_ids, attention_mask):
        shift = torch.tensor([0, 1.0]) * (input_ids.shape[1] > 40)
        return self.inner(input_ids, attention_mask).logits + shift


def test_a_module_that_answers_otherwise_on_the_real_rows_is_refused():
    inputs = [("film " * 36,), ("plot " * 42,)]
    with pytest.raises(cuetrace.InputError, match=r"'film film.*gives another answer"):
        logits(PaddingShows(), inputs, tokenizer=toys.tokenizer(segments=False))


class Overruled(TextClassificationPipeline):
    def postprocess(self, outputs, top_k=1, **settings):
        if top_k == 1:
            outputs["logits"] = -outputs["logits"]
        return super().postprocess(outputs, top_k=top_k, **settings)


class Wrapped:
    """An estimator with no `classes_`."""

    def __init__(self, cut):
        self.cut = cut

    def predict_proba(self, texts):
        return [min(len(text) / 80, 1) for text in texts]

    def predict(self, texts):
        return ["long" if one > self.cut else "short" for one in self.predict_proba(texts)]


def test_an_object_whose_usual_call_disagrees_with_its_scores_is_refused():
    piped = Overruled(model=build("bert")[0], tokenizer=toys.tokenizer())
    for model in (piped, Wrapped(0.3)):
        with pytest.raises(cuetrace.InputError, match=r"gives another answer.*Pass a function"):
            logits(model)
    with pytest.raises(cuetrace.InputError, match="raised TypeError when it was called in the"):
        logits(Wrapped(None))
    assert logits(Wrapped(0.5)).shape == (len(INPUTS), 2)


def test_a_pipeline_that_was_told_to_use_sigmoids_is_multi_label():
    model, words = build("bert")
    piped = pipeline("text-classification", model, tokenizer=words, function_to_apply="sigmoid")
    with open_target(piped, AuditOptions()) as target:
        assert target.last.multi_label
        found = target.last.logits([(text,) for text in TEXTS])
    np.testing.assert_allclose(found, own_logits(model, words), atol=1e-4)


def test_an_edit_is_put_where_a_pipeline_reads_it():
    model, words = build("bert")
    piped = pipeline("text-classification", model, tokenizer=words, truncation=True, max_length=12)
    with open_target(piped, AuditOptions()) as target:
        ((roomy,),) = target.encoder.make_room([("film " * 50,)], "tuesday")
    assert len(words(f"{roomy} tuesday")["input_ids"]) <= 12


def test_each_labels_tuned_threshold_decides_a_multi_label_estimators_answers():
    head = MultiOutputClassifier(FixedThresholdClassifier(LogisticRegression(), threshold=0.45))
    gold = np.stack([ROWS["label"] == "positive", ROWS["text"].str.contains("the")], axis=1)
    model = make_pipeline(TfidfVectorizer(), head).fit(ROWS["text"], gold.astype(int))
    served = model.predict(ROWS["text"][:30])
    assert (served[:, 0] != (model.predict_proba(ROWS["text"][:30])[0][:, 1] > 0.5)).any()
    assert (logits(model, multi_label=True) > 0).tolist() == served.astype(bool).tolist()


@pytest.fixture(scope="module")
def by_subject():
    rows = ROWS.rename(columns={"text": "subject"}).assign(body="it is a film")
    both = make_column_transformer((TfidfVectorizer(), "subject"), (TfidfVectorizer(), "body"))
    model = make_pipeline(both, LogisticRegression(C=100))
    return model.fit(rows[["subject", "body"]], rows["label"]), rows


@pytest.mark.parametrize("fields", [("body",), ("first", "second")])
def test_columns_that_cannot_be_matched_to_an_estimators_are_refused(by_subject, fields):
    with open_target(by_subject[0], AuditOptions()) as target:
        target.last.expect_fields(("body", "title"))
    with (
        open_target(by_subject[0], AuditOptions()) as target,
        pytest.raises(cuetrace.InputError, match="fitted on the columns 'subject', 'body'"),
    ):
        target.last.expect_fields(fields)


def test_an_audit_gives_an_estimator_its_columns_by_name(by_subject):
    model, rows = by_subject
    data = cuetrace.Data(rows, text="body", pair="subject")
    found = cuetrace.audit(model, eval_data=data, only="drift", quiet=True).predictions
    assert found["predicted"].tolist() == model.predict(rows[["subject", "body"]]).tolist()


def test_onnx_logits_between_0_and_1_are_not_taken_for_probabilities(tmp_path):
    margins = np.diff(graphs.logits([text for (text,) in INPUTS]))[:, 0]
    found = logits(graphs.save(tmp_path, "small logit"))[:, 1]
    np.testing.assert_allclose(found, graphs.CUT + margins / 100, atol=1e-5)


@pytest.mark.parametrize("variant", ["only labels", "only names"])
def test_an_onnx_graph_may_give_labels_alone(tmp_path, variant):
    expected = softmax(graphs.logits([text for (text,) in INPUTS]), axis=1)[:, 1] > graphs.CUT
    assert 0 < expected.sum() < len(expected)
    assert logits(graphs.save(tmp_path, variant)).argmax(axis=1).tolist() == expected.tolist()
    with pytest.raises(cuetrace.InputError, match="needs scores"):
        logits(tmp_path, decision_threshold=0.8)


@pytest.mark.parametrize("variant", ["no head", "two heads"])
def test_an_onnx_graph_without_just_one_head_is_refused(tmp_path, variant):
    with pytest.raises(cuetrace.InputError, match="not just one head"):
        logits(graphs.save(tmp_path, variant))


def test_onnxruntimes_telemetry_is_switched_off(tmp_path, monkeypatch):
    import onnxruntime

    calls, disable = [], onnxruntime.disable_telemetry_events
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append(disable()))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # the library has read it by now
    logits(graphs.save(tmp_path, "logits"))
    assert (os.environ["ORT_DISABLE_TELEMETRY"], len(calls)) == ("1", 1)
