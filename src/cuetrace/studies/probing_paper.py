"""The probing paper's Tables 1 to 7 and the charts of its Figures 1 to 7.

The paper reads layer 23 of 24, so a model of another depth is read at its last layer but one.
The study's first model stands for BERT, and any other for DeBERTa.
"""

from collections.abc import Iterator

import pandas as pd

from cuetrace.report.figures.drawing import COLOURS, Figure, dots
from cuetrace.studies.results import StudyResults, mean_and_sd
from cuetrace.studies.rsp_paper import published
from cuetrace.studies.tables import StudyTable, TableOrFigure, line_figure, records, spread

_PUBLISHED_DEPTH = 24
_NAMES = {"lr": "LR", "ccs": "CCS", "output": "inference", "eval": "MNLI", "hans": "HANS"}
_SCORE = ["family", "train_rows", "mix", "pooling", "scored_on", "probe"]
_VALUES = ["accuracy", "accuracy_sd", "published"]
_SPREAD = "Bands and bars are one standard deviation over repeats."


def probing_outputs(results: StudyResults) -> Iterator[TableOrFigure]:
    if results.layers.empty:
        return
    scores = results.layers
    scores = scores[(scores["control"] == "none") & scores["probe"].isin(["lr", "ccs", "output"])]
    scores = scores.assign(
        family=(scores["model"] == results.first_model).map({True: "bert", False: "deberta"})
    )
    at_layer = scores[(scores["layer"] == scores["depth"] - 1) | (scores["probe"] == "output")]
    means = _beside_published(
        mean_and_sd(at_layer, _SCORE, ["accuracy"]).assign(layer=_PUBLISHED_DEPTH - 1)
    )
    first = means[means["pooling"] == "first"]
    bert, probes = first[first["family"] == "bert"], first["probe"] != "output"
    yield from _pooling_table(means)
    yield from _repeat_tables(at_layer, bert)
    yield from _by_size(1, "LR and CCS by training size", bert[bert["probe"] != "output"])
    yield from _deberta(first[probes & (first["family"] == "deberta")])
    by_layer = scores.query("family == 'bert' and pooling == 'first' and probe != 'output'")
    yield from _across_layers(by_layer)
    yield from _by_size(6, "Inference against LR and CCS", bert)
    yield from _gap(bert[bert["probe"] == "lr"])


def _beside_published(means: pd.DataFrame) -> pd.DataFrame:
    theirs = published("probing").astype({"train_rows": object})
    return means.astype({"train_rows": object}).merge(theirs, how="left", on=[*_SCORE, "layer"])


def _table(number: int, title: str, frame: pd.DataFrame) -> StudyTable:
    return StudyTable(f"table-{number}", f"Table {number}: {title}", frame)


def _series(row: dict[str, str]) -> str:
    return f"{_NAMES[row['probe']]} {_NAMES.get(row['scored_on'], row['scored_on'])}"


def _size(row: dict[str, object]) -> str:
    return str(row["train_rows"]) + ("" if row["mix"] == "none" else " mixed")


def _pooling_table(means: pd.DataFrame) -> Iterator[StudyTable]:
    own = means.query("family == 'bert' and scored_on == 'eval' and mix == 'none'")
    sizes = own.loc[own["pooling"] != "first", "train_rows"]
    own = own[own["train_rows"].isin(sizes) & (own["probe"] != "output")]
    columns = ["pooling", "train_rows", "probe", *_VALUES]
    yield _table(1, "pooling, on MNLI", own.sort_values("pooling", kind="stable")[columns])


def _repeat_tables(scores: pd.DataFrame, means: pd.DataFrame) -> Iterator[StudyTable]:
    kinds = [(probe, dataset) for probe in ("lr", "ccs") for dataset in ("eval", "hans")]
    for number, (probe, dataset) in enumerate(kinds, 2):
        own = means[(means["probe"] == probe) & (means["scored_on"] == dataset)]
        repeats = scores.groupby([*_SCORE, "repeat"], sort=False)["accuracy"].mean().unstack()
        table = own.join(repeats.add_prefix("repeat_"), on=_SCORE)
        columns = ["train_rows", "mix", *table.filter(like="repeat_"), *_VALUES]
        yield _table(number, f"{_NAMES[probe]} on {_NAMES[dataset]}", table[columns])


def _by_size(number: int, title: str, means: pd.DataFrame) -> Iterator[Figure]:
    if rows := [spread(_size(row), _series(row), row, "accuracy") for row in records(means)]:
        chart = dots(rows, "Accuracy", sorted({row["series"] for row in rows}), COLOURS)
        how = f"One line per number of training rows. {_SPREAD}"
        yield Figure(f"figure-{number}", "study", f"Figure {number}: {title}", how, chart)


def _deberta(means: pd.DataFrame) -> Iterator[Figure]:
    rows = [spread(_series(row), "this study", row, "accuracy") for row in records(means)]
    rows += [
        spread(_series(row), "published", row, "published")
        for row in records(means)
        if row["published"]
    ]
    if rows:
        chart = dots(rows, "Accuracy", ["this study", "published"], COLOURS)
        yield Figure("figure-2", "study", "Figure 2: pretrained DeBERTa", _SPREAD, chart)


def _across_layers(scores: pd.DataFrame) -> Iterator[TableOrFigure]:
    """The two largest sizes, and the mixed set."""
    plain = scores[scores["mix"] == "none"]
    sizes = sorted(set(plain["train_rows"]) - {0}, key=lambda size: (size == "all", size))[-2:]
    parts = {number: plain[plain["train_rows"] == size] for number, size in enumerate(sizes, 3)}
    for number, part in (parts | {5: scores[scores["mix"] != "none"]}).items():
        if part.empty:
            continue
        means = mean_and_sd(part, [*_SCORE, "layer"], ["accuracy"]).astype({"layer": int})
        rows = records(means)
        title = f"across the layers, {_size(rows[0])} training rows"
        points = [spread(row["layer"], _series(row), row, "accuracy") for row in rows]
        yield line_figure(f"figure-{number}", f"Figure {number}: {title}", _SPREAD, points, "Layer")
        if number < 5:
            table = _beside_published(means).assign(series=[_series(row) for row in rows])
            wide = table.pivot(index="layer", columns="series", values="accuracy")
            if part["depth"].iloc[0] == _PUBLISHED_DEPTH:
                theirs = table.pivot(index="layer", columns="series", values="published")
                wide = wide.join(theirs.add_prefix("published "))
            yield _table(number + 3, title, wide[::-1].reset_index())


def _gap(means: pd.DataFrame) -> Iterator[Figure]:
    rows = []
    for _, pair in means.groupby(["train_rows", "mix"], sort=False):
        found = {row["scored_on"]: row for row in records(pair)}
        for value, series in (("accuracy", "this study"), ("published", "published")):
            ends = [found.get(name, {}).get(value) for name in ("eval", "hans")]
            if ends[0] is not None and ends[1] is not None:
                rows.append(spread(_size(found["eval"]), series, {"gap": ends[0] - ends[1]}, "gap"))
    if rows:
        chart = dots(
            rows, "MNLI minus HANS", ["this study", "published"], COLOURS, domain=(-0.5, 0.5)
        )
        how = "One line per number of training rows. Right of zero, the probe does better on MNLI."
        yield Figure("figure-7", "study", "Figure 7: the gap in LR accuracy", how, chart)
