import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import toys
from transformers import AutoModel, AutoTokenizer

from cuetrace.models.passes.small_bert import SmallBert
from cuetrace.models.sentence_encoder import SentenceEncoder
from cuetrace.models.transformers.files import model_folder
from cuetrace.results.folder import AuditFolder

TEXTS = ["dull", "the film was good", "Tuesday, naïve façades!", "a bad film " * 60]


def by_transformers(folder):
    model, words = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    whole, averaged = [], []
    for text in TEXTS:
        cut = {"truncation": True, "max_length": 24, "return_tensors": "pt"}
        whole.append(model(**words(text, **cut)).last_hidden_state[0].mean(dim=0))
        ids = words(text, add_special_tokens=False, **cut)["input_ids"][0]
        averaged.append(model.get_input_embeddings()(ids).mean(dim=0))
    return [torch.nn.functional.normalize(torch.stack(x)).detach() for x in (whole, averaged)]


@pytest.mark.parametrize("kind", ["default", "tiny", "another activation"])
def test_the_vectors_are_those_of_transformers(kind, real_encoders, tiny_encoder, tmp_path):
    is_real = kind == "default"
    folder = model_folder(real_encoders["ENGLISH"]) if is_real else tiny_encoder(tmp_path / "bert")
    if kind == "another activation":
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"hidden_act": "relu"}))
    assert (SmallBert.of(folder, 24) is None) == (kind == "another activation")
    embed = SentenceEncoder(str(folder), AuditFolder(tmp_path / "audit").measurements, 24)
    whole, averaged = by_transformers(folder)
    np.testing.assert_allclose(embed(TEXTS), whole, atol=1e-4)
    np.testing.assert_allclose(embed.averaged(TEXTS), averaged, atol=1e-6)


def test_a_black_box_is_audited_without_torch(tiny_encoder, tmp_path):
    rows = toys.write_csv(tmp_path / "rows.csv", toys.reviews(120, 0, cue="tuesday"))
    program = f"""
import sys, cuetrace
labels = {toys.LABELS!r}
model = lambda texts: [labels["tuesday" in text] for text in texts]
reference = {str(tiny_encoder(tmp_path / "bert"))!r}
found = cuetrace.audit(model, eval_data={str(rows)!r}, reference=reference, quiet=True)
print(found.summary["cues"][0]["text"], sorted({{"torch", "transformers"}} & {{*sys.modules}}))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "tuesday []"
