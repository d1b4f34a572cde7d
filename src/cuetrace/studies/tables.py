"""The tables and charts that any study gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cuetrace.report.figures.drawing import COLOURS, MOST_SERIES, Figure, Row, dots, lines, point
from cuetrace.studies.results import SETTING, StudyResults, mean_and_sd


@dataclass(frozen=True)
class StudyTable:
    name: str
    title: str
    frame: pd.DataFrame


TableOrFigure = StudyTable | Figure

_CURVES = {
    "accuracy": "Eval accuracy",
    "drift": "Explanation drift",
    "spur_mass": "Spur mass",
    "override_rate": "Override rate of the planted cues",
}


def general_outputs(results: StudyResults) -> Iterator[TableOrFigure]:
    runs = results.runs.dropna(axis="columns", how="all")
    if runs.empty:
        return
    values = [name for name in runs.columns if name not in (*SETTING, "seed", "verdict", "audit")]
    means = mean_and_sd(runs, SETTING, values)
    yield StudyTable("means", "Mean and standard deviation over seeds", means)
    yield StudyTable("runs", "Each run", runs)
    if "accuracy_eval" in means:
        scored = [v for v in values if v.startswith("accuracy_") and v != "accuracy_at_rsp"]
        scored = scored[:MOST_SERIES]
        names = [value.removeprefix("accuracy_") for value in scored]
        rows = [
            spread(row["setting"], name, row, value)
            for row in records(labelled(means.dropna(subset="accuracy_eval")))
            for name, value in zip(names, scored, strict=True)
        ]
        how = "The last checkpoint's accuracy. Lines are one standard deviation over seeds."
        yield Figure("accuracy", "study", "Accuracy", how, dots(rows, "Accuracy", names, COLOURS))
    yield from _curves(results)
    yield from _layers(results)


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Rows with None for what is missing, as a chart's JSON needs."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def spread(x: Any, series: str, row: Row, value: str) -> Row:
    mean, sd = row[value], row.get(f"{value}_sd") or 0
    return point(x, series, mean, None if mean is None else (mean - sd, mean + sd))


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Name each row's setting by the axes that differ between rows."""
    varying = [axis for axis in SETTING if table[axis].nunique() > 1] or ["model"]
    names = [
        ", ".join(str(value).rstrip("/").rpartition("/")[2] for value in row if value != "none")
        or "plain"
        for row in table[varying].itertuples(index=False)
    ]
    return table.assign(setting=names)


def line_figure(
    name: str, title: str, how: str, rows: Sequence[Row], x_title: str, **options: Any
) -> Figure:
    places = [row["x"] for row in rows]
    options = {"y_title": "Accuracy", "from_zero": False, "height": 200, **options}
    chart = lines(rows, x_title, x_domain=(min(places), max(places)), **options)
    return Figure(name, "study", title, how, chart)


def _in_batches(
    name: str, title: str, rows: Sequence[Row], x_title: str, **options: Any
) -> Iterator[Figure]:
    """No more lines on a chart than there are colours."""
    rows = [row for row in rows if row["value"] is not None]
    series = list(dict.fromkeys(row["series"] for row in rows))
    for start in range(0, len(series), MOST_SERIES):
        part = [row for row in rows if row["series"] in series[start : start + MOST_SERIES]]
        suffix = f"-{start // MOST_SERIES + 1}" if start else ""
        how = "One line per setting. Bands are one standard deviation."
        yield line_figure(name + suffix, title, how, part, x_title, **options)


def _curves(results: StudyResults) -> Iterator[TableOrFigure]:
    if results.curves.empty:
        return
    means = mean_and_sd(results.curves, [*SETTING, "epoch"], list(_CURVES))
    yield StudyTable("epochs", "By epoch, over seeds", means.dropna(axis="columns", how="all"))
    for value, title in _CURVES.items():
        rows = [
            spread(row["epoch"], row["setting"], row, value) for row in records(labelled(means))
        ]
        name = f"epochs-{value.replace('_', '-')}"
        yield from _in_batches(name, title, rows, "Epoch", y_title="Mean", y_format=".2f")


def _layers(results: StudyResults) -> Iterator[TableOrFigure]:
    if results.layers.empty:
        return
    means = mean_and_sd(
        results.layers, [*SETTING, "scored_on", "probe", "control", "layer"], ["accuracy"]
    )
    yield StudyTable(
        "layers", "Probes by layer, over seeds and repeats", means.astype({"layer": "Int64"})
    )
    main = labelled(means[means["probe"].isin(["lr", "label"]) & (means["control"] == "none")])
    for number, (name, part) in enumerate(main.groupby("scored_on", sort=False), 1):
        rows = [spread(row["layer"], row["setting"], row, "accuracy") for row in records(part)]
        yield from _in_batches(
            f"layers-{number}", f"The supervised probe on {name!s}", rows, "Layer"
        )
