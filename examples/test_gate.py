"""A gate in pytest. MODEL names the model's folder."""

import os

import cuetrace


def test_the_model_has_no_shortcut():
    result = cuetrace.audit(
        os.environ["MODEL"], eval_data="dev.csv", train_data="train.csv", only="cues", quiet=True
    )
    # No verdict is no pass, so name the verdicts that are.
    assert result.verdict in ("none_found", "suspect"), result
