"""Giskard's scan of the linear model. It runs in Giskard's own environment, with no cuetrace."""

import argparse
import os
import resource
import tempfile
from pathlib import Path

from benchmarks.speed.linear import reviews, trained


def main() -> None:
    name = "python -m benchmarks.speed.giskard_scan"
    parser = argparse.ArgumentParser(prog=name, description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    splits = reviews(parser.parse_args().data)
    with tempfile.TemporaryDirectory() as folder:
        model = trained(splits, Path(folder))[0]
    os.environ["GSK_DISABLE_ANALYTICS"] = "true"
    before = resource.getrusage(resource.RUSAGE_SELF)
    import giskard

    wrapped = giskard.Model(
        lambda frame: model.predict_proba(frame["text"].tolist()),
        model_type="classification",
        classification_labels=list(model.classes_),
        feature_names=["text"],
    )
    rows = giskard.Dataset(splits[1], target="label", column_types={"text": "text"})
    only = ["spurious_correlation", "performance_bias"]
    issues = giskard.scan(wrapped, rows, only=only, verbose=False, raise_exceptions=True).issues
    used = resource.getrusage(resource.RUSAGE_SELF)
    seconds = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
    print(f"With its import: {seconds:.1f} s, {used.ru_maxrss / 1024:,.0f} MB")
    print(*(issue.slicing_fn for issue in issues), sep="\n")


if __name__ == "__main__":
    main()
