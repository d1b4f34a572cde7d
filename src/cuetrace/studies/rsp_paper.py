"""The RSP paper's Table 1, and the charts that the captions of its Figures 1 and 2 describe."""

from collections.abc import Iterator
from importlib.resources import files

import pandas as pd

from cuetrace.studies.results import SETTING, StudyResults, mean_and_sd
from cuetrace.studies.tables import (
    StudyTable,
    TableOrFigure,
    labelled,
    line_figure,
    records,
    spread,
)

_VALUES = ["rsp_epoch", "accuracy_at_rsp", "peak_accuracy"]


def published(paper: str) -> pd.DataFrame:
    with (files("cuetrace.studies") / "papers" / f"{paper}-published.csv").open() as file:
        return pd.read_csv(file)


def rsp_outputs(results: StudyResults) -> Iterator[TableOrFigure]:
    if results.curves.empty:
        return
    means = labelled(mean_and_sd(results.runs, SETTING, _VALUES))
    means.insert(0, "experiment", (means["plant"] != "none") + 1)
    means["family"] = means["model"].str.lower().str.extract("(distilbert|minilm)")[0].fillna("")
    theirs = (
        published("rsp").set_index(["experiment", "family", "dataset"]).add_prefix("published_")
    )
    table = means.join(theirs, on=["experiment", "family", "dataset"]).sort_values(
        "experiment", kind="stable"
    )
    yield StudyTable(
        "table-1",
        "Table 1: RSP and accuracy over seeds, beside the paper's for the same family of model",
        table.drop(columns=["family", "setting", "mix", "plant", "pooling"]),
    )
    curves = mean_and_sd(results.curves, [*SETTING, "epoch"], ["accuracy", "drift", "spur_mass"])
    for experiment, settings in table.groupby("experiment"):
        names = {"accuracy": "accuracy", "drift": "drift", "spur_mass": "spur mass"}
        for number, setting in enumerate(records(settings), 1):
            own = curves[
                (curves[SETTING] == pd.Series({k: setting[k] for k in SETTING})).all(axis=1)
            ]
            rows = [
                spread(row["epoch"], names[value], row, value)
                for value in names
                for row in records(own)
            ]
            yield line_figure(
                f"figure-{experiment!s}-{number}",
                f"Figure {experiment!s}: {setting['setting']}",
                "Means over seeds, with one standard deviation. The dashed line is the mean RSP.",
                rows,
                "Epoch",
                y_title="Value",
                y_format=".2f",
                from_zero=True,
                rules=[] if setting["rsp_epoch"] is None else [("RSP", setting["rsp_epoch"])],
            )
