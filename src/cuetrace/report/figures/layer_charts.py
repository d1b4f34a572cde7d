"""Charts of the layer probes."""

from collections.abc import Iterator, Sequence
from functools import partial

import altair as alt

from cuetrace.core.wording import and_list
from cuetrace.report.figures.drawing import (
    COLOURS,
    Figure,
    Row,
    data_of,
    dots,
    lines,
    point,
    tabulated,
)
from cuetrace.report.phrasing import name_of
from cuetrace.results.summary import LayerSummary, Summary

_NAMES = {
    "lr": "with labels (LR)",
    "ccs": "without labels (CCS)",
    "top_component": "top component",
    "label": "label probe",
    "output": "model's predictions",
    "shuffled_labels": "shuffled labels",
    "bag_of_words": "bag of words",
    "base_model": "base model",
    "held_out_groups": "groups held out",
    "bag_of_words_held_out": "words, held out",
}
_MOST_PATCHED = 3
_SITES = {"cue": "the cue's words", "rest": "all other words"}


def patching_figures(summary: Summary) -> Iterator[Figure]:
    patched = [cue for cue in summary.cues if any(p.is_of(cue) for p in summary.patching)]
    for number, cue in enumerate(patched[:_MOST_PATCHED], 1):
        patches, last = [p for p in summary.patching if p.is_of(cue)], summary.checkpoints[-1].step
        rows = [
            point(p.layer, _SITES[p.site], p.restored, p.restored_ci)
            if p.step == last
            else point(p.layer, f"the cue's words, step {p.step}", p.restored, None)
            for p in sorted(patches, key=lambda p: p.step != last)
            if p.step == last or p.site == "cue"
        ]
        yield Figure(
            f"patching-{number}",
            "layers",
            f"Where the effect of {name_of(cue, summary)} sits",
            "At each layer, we give some tokens the states that they have without the cue, and "
            "measure how much of its effect disappears. Where the lines cross, the effect has "
            "passed from the cue's own tokens to the rest of the text.",
            lines(rows, "Layer", "Effect removed", (0, max(p.layer for p in patches)), height=180),
        )


def layer_figures(summary: Summary) -> Iterator[Figure]:
    scores = [one for one in summary.layers if one.accuracy is not None]
    final = [one for one in scores if one.step == summary.checkpoints[-1].step]
    depth = max((one.layer or 0 for one in final), default=0)
    if not final:
        return
    draw = partial(lines, x_title="Layer", x_domain=(0, depth), height=180)
    if misled := [one for one in final if one.cue is not None]:
        rows = [_point(one, f"{'without' if one.control else 'with'} {one.cue}") for one in misled]
        yield Figure(
            "layers-cue",
            "layers",
            "Where the cue misleads a probe",
            "A probe reads the label from each layer, on the same rows with and without a cue "
            "that points the wrong way. It misleads the probe where the lines part.",
            draw(rows, y_title="Probe accuracy"),
        )
    contrast = any(one.contrast for one in final)
    main = [one for one in scores if one.contrast == contrast and one.cue is None]
    final = [one for one in main if one.step == summary.checkpoints[-1].step]
    for number, name in enumerate(dict.fromkeys(one.dataset for one in final), 1):
        probes = [one for one in final if one.dataset == name and one.probe != "output"]
        collapsed = [str(one.layer) for one in probes if one.collapsed]
        yield Figure(
            f"layers-{number}",
            "layers",
            f"Probes on {name}",
            "How well the label can be read from each layer. A probe shows something only where it "
            "stands above its baselines: the same probe on shuffled labels, on word counts, and "
            "on the base model."
            + (
                f" CCS collapsed to a constant at layer {and_list(collapsed, 8)}."
                if collapsed
                else ""
            ),
            draw(list(_by_layer(probes, depth)), y_title="Probe accuracy", from_zero=False),
        )
    if gaps := [one for one in final if one.gap is not None and one.layer is not None]:
        rows = [point(g.layer, f"{g.dataset}, {_NAMES[g.probe]}", g.gap, g.gap_ci) for g in gaps]
        yield Figure(
            "layers-gap",
            "layers",
            "The gap between eval data and challenge sets",
            "A probe's accuracy on eval data minus its accuracy on the challenge set. Above zero, "
            "the layer holds something that works on eval data alone.",
            draw(rows, y_title="Gap"),
        )
    yield from _output_against_probes(final)
    yield from _map([one for one in scores if one in main or one.cue is not None])


def _point(one: LayerSummary, series: str) -> Row:
    return point(one.layer, series, one.accuracy, one.accuracy_ci)


def _by_layer(scores: Sequence[LayerSummary], depth: int) -> Iterator[Row]:
    for one in sorted(scores, key=lambda one: list(_NAMES).index(one.control or one.probe)):
        # Only the supervised probe gets a band; seven would hide each other.
        interval = one.accuracy_ci if one.control is None and one.probe in ("lr", "label") else None
        if one.control != "bag_of_words_held_out":
            for layer in (0, depth) if one.layer is None else (one.layer,):
                yield point(layer, _NAMES[one.control or one.probe], one.accuracy, interval)


def _output_against_probes(final: Sequence[LayerSummary]) -> Iterator[Figure]:
    if not any(one.probe == "output" for one in final):
        return
    best: dict[tuple[str, str], LayerSummary] = {}
    for one in sorted(final, key=lambda one: one.accuracy or 0):
        best[one.dataset, one.control or one.probe] = one
    datasets = list(dict.fromkeys(one.dataset for one in final))
    order = ["output", *(name for name in _NAMES if name != "output")]
    rows = [
        point(_NAMES[name], dataset, best[dataset, name].accuracy, best[dataset, name].accuracy_ci)
        for name in order
        for dataset in datasets
        if (dataset, name) in best
    ]
    yield Figure(
        "layers-output",
        "layers",
        "The model's predictions against its probes",
        "Each probe and baseline at its best layer. The model knows more than it outputs only if a "
        "probe beats both its predictions and the baselines.",
        dots(rows, "Balanced accuracy", datasets, COLOURS),
    )


def _map(scores: Sequence[LayerSummary]) -> Iterator[Figure]:
    rows: list[Row] = [
        {
            "step": one.step,
            "layer": one.layer,
            "value": one.accuracy,
            "panel": one.dataset if one.cue is None else f"with {one.cue}",
        }
        for one in scores
        if one.probe in ("lr", "label") and one.control is None
    ]
    if len({row["step"] for row in rows}) < 2:
        return
    for row in rows:
        row["line"] = f"step {row['step']}, {row['panel']}"
    panels = list(dict.fromkeys(row["panel"] for row in rows))
    rows.sort(key=lambda row: panels.index(row["panel"]))
    order = list(dict.fromkeys(str(row["line"]) for row in rows))
    cells = [row | point(row["layer"], str(row["line"]), row["value"], None) for row in rows]
    rows, meta = tabulated(cells, "Layer", "Probe accuracy", ".1%")
    chart = (
        data_of(rows)
        .mark_rect()
        .encode(
            x=alt.X("layer:O", title="Layer", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
            y=alt.Y(
                "line:N",
                title=None,
                sort=order,
                axis=alt.Axis(labelLimit=170),
            ),
            color=alt.Color(
                "value:Q",
                scale=alt.Scale(scheme="cividis", domain=[0, 1]),
                legend=alt.Legend(
                    title="Probe accuracy", format="%", orient="top", gradientLength=120
                ),
            ),
            tooltip="tip:N",
        )
    )
    yield Figure(
        "layers-map",
        "layers",
        "Layers across training",
        "The supervised probe's accuracy at each layer and probed checkpoint. Dark cells in a "
        "cue's rows are where, and when, it misleads the probe.",
        chart.properties(height=20 * len(order), usermeta=meta),
    )
