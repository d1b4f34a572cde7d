"""Other tools on the held-out linear runs. Each needs its own environment, and no cuetrace."""

import argparse
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.field import linear
from benchmarks.field.corpora import Row
from benchmarks.field.runs import LINEAR, RUNS
from benchmarks.field.stored import store, stored
from benchmarks.field.truth import make_rows

_SLICING = ["spurious_correlation", "performance_bias"]
_ABOUT_A_DATASET = ("underperforming_group", "non_iid")
_OFFLINE_PROPERTIES = (
    "text_length",
    "average_word_length",
    "max_word_length",
    "percentage_special_characters",
    "percentage_punctuation",
    "urls_count",
    "email_addresses_count",
)

Report = dict[str, Any]
"""`alarm`: whether it warns of a shortcut or the like. `named`: the words or features it lists."""


def giskard(model: Any, _train: list[Row], scored: list[Row]) -> Report:
    os.environ["GSK_DISABLE_ANALYTICS"] = "true"
    import giskard as tool

    wrapped = tool.Model(
        lambda frame: model.predict_proba(frame["text"].tolist()),
        model_type="classification",
        classification_labels=list(model.classes_),
        feature_names=["text"],
    )
    frame = pd.DataFrame(scored)[["text", "label"]]
    rows = tool.Dataset(frame, target="label", column_types={"text": "text"})
    issues = tool.scan(wrapped, rows, only=_SLICING, verbose=False, raise_exceptions=True).issues
    slices = [str(issue.slicing_fn) for issue in issues]
    return {
        "alarm": any(issue.group.name == "Spurious Correlation" for issue in issues),
        "named": [word for text in slices for word in re.findall(r'contains "(.+)"', text)],
    }


def cleanlab(model: Any, _train: list[Row], scored: list[Row]) -> Report:
    from cleanlab import Datalab
    from sklearn.decomposition import TruncatedSVD

    texts, labels = [row.text for row in scored], [row.label for row in scored]
    vectors = TruncatedSVD(100, random_state=0).fit_transform(model[0].transform(texts))
    known = pd.DataFrame(model.predict_proba(texts), columns=model.classes_)[sorted(set(labels))]
    lab = Datalab({"label": labels}, label_name="label", verbosity=0)
    lab.find_issues(pred_probs=known.div(known.sum(axis=1), axis=0).to_numpy(), features=vectors)
    counts = lab.get_issue_summary().set_index("issue_type")["num_issues"]
    return {"alarm": any(counts.get(kind, 0) for kind in _ABOUT_A_DATASET), "named": []}


def deepchecks(_model: Any, train: list[Row], _scored: list[Row]) -> Report:
    os.environ["DISABLE_LATEST_VERSION_CHECK"] = "true"
    from deepchecks.nlp import TextData
    from deepchecks.nlp.checks import PropertyLabelCorrelation
    from deepchecks.nlp.utils import text_properties

    texts, labels = [row.text for row in train], [row.label for row in train]
    # Its own way to calculate them first downloads a model of languages.
    properties = {x: [*map(getattr(text_properties, x), texts)] for x in _OFFLINE_PROPERTIES}
    rows = TextData(texts, label=labels, task_type="text_classification")
    rows.set_properties(pd.DataFrame(properties), categorical_properties=[])
    result = PropertyLabelCorrelation().add_condition_property_pps_less_than().run(rows)
    return {"alarm": not result.passed_conditions(), "named": []}


PEERS: dict[str, Callable[[Any, list[Row], list[Row]], Report]] = {
    tool.__name__: tool for tool in (giskard, cleanlab, deepchecks)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.field.peers", description=__doc__)
    parser.add_argument("tool", choices=PEERS)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    arguments = parser.parse_args()
    linear_runs = (run for run in RUNS.values() if run.held_out and run.base == LINEAR)
    for run in (run for run in linear_runs if arguments.tool not in stored(run.name)):
        train, scored = make_rows(run, arguments.data)
        if train[0].first is not None:  # two of the three take one text a row
            continue
        with TemporaryDirectory() as folder:
            model = linear.trained(train, Path(folder))
        started = time.process_time()
        report = PEERS[arguments.tool](model, train, scored)
        named = report.pop("named")
        report |= {
            "words": len(set(named)),
            "leaks": [leak.name for leak in run.leaks if any(map(leak.is_named_by, named))],
            "seconds": round(time.process_time() - started, 1),
        }
        store(run.name, {arguments.tool: report})


if __name__ == "__main__":
    main()
