"""Small ONNX classifiers, which sum a weight for each token, with every usual kind of output."""

import json

import numpy as np
import onnx
import toys
from onnx import TensorProto, helper, numpy_helper

CUT = 0.7
"""The threshold inside the graphs that give labels."""
TABLE = np.random.default_rng(0).normal(0, 0.2, (len(toys.VOCABULARY), 4)).astype(np.float32)
HEAD = np.random.default_rng(1).normal(0, 1, (4, 2)).astype(np.float32)
SCORED = {
    "logits": ["logits"],
    "one logit": ["margin"],
    "softmax": ["softmax"],
    "sigmoid": ["sigmoid"],
    "log softmax": ["log_softmax"],
    "states first": ["tokens", "pooled", "logits"],
    "label first": ["label", "softmax"],
    "label beside one logit": ["margin", "label"],
}
OTHERS = {
    "small logit": ["small"],
    "only labels": ["label"],
    "only names": ["name"],
    "no head": ["tokens", "pooled"],
    "two heads": ["margin", "small"],
}
NODES = [
    ("Gather", ["table", "input_ids"], "tokens", {}),
    ("ReduceSum", ["tokens", "second_axis"], "pooled", {"keepdims": 0}),
    ("MatMul", ["pooled", "head"], "logits", {}),
    ("Softmax", ["logits"], "softmax", {}),
    ("LogSoftmax", ["logits"], "log_softmax", {}),
    ("MatMul", ["logits", "difference"], "margin", {}),
    ("Sigmoid", ["margin"], "column", {}),
    ("Squeeze", ["column", "second_axis"], "sigmoid", {}),
    ("Greater", ["sigmoid", "cut"], "is_positive", {}),
    ("Cast", ["is_positive"], "label", {"to": TensorProto.INT64}),
    ("Gather", ["names", "label"], "name", {}),
    ("MatMul", ["margin", "hundredth"], "shrunk", {}),
    ("Add", ["shrunk", "cut"], "small", {}),
]
CONSTANTS = {
    "table": TABLE,
    "head": HEAD,
    "second_axis": np.array([1]),
    "difference": np.array([[-1], [1]], np.float32),
    "hundredth": np.array([[0.01]], np.float32),
    "cut": np.array(CUT, np.float32),
    "names": np.array(toys.LABELS, object),
}


def logits(texts):
    rows = toys.tokenizer()(texts, truncation=True, max_length=64)["input_ids"]
    return np.array([TABLE[ids].sum(axis=0) @ HEAD for ids in rows])


def save(folder, variant):
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **more) for kind, inputs, output, more in NODES],
        variant,
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "length"])],
        [helper.make_empty_tensor_value_info(name) for name in (SCORED | OTHERS)[variant]],
        [numpy_helper.from_array(value, name) for name, value in CONSTANTS.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    sizes = {"hidden_size": 4, "max_position_embeddings": 64}
    config = {"model_type": "bert", "id2label": dict(enumerate(toys.LABELS)), **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    toys.tokenizer().save_pretrained(folder)
    return folder
