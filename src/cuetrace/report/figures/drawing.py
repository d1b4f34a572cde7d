"""What the charts share: colours, axes, and lines with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import altair as alt

from cuetrace.results.summary import Interval

# Okabe and Ito's colours, which colour-blind readers can tell apart. Marks differ in shape too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C8C8C"]
GREY = COLOURS[-1]
MOST_SERIES = len(COLOURS)

Row = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    name: str
    """Its file name."""
    section: str
    title: str
    how_to_read: str
    chart: Any

    @cached_property
    def spec(self) -> dict[str, Any]:
        built: dict[str, Any] = self.chart.to_dict(validate=False)
        return built

    @property
    def table(self) -> list[list[str]]:
        """The chart's numbers, under a header."""
        header, *rows = self.chart.usermeta["table"]
        if self.section == "study":  # its ranges are over seeds, and not over rows
            header = [*header[:-1], "Within one standard deviation"]
        return [header, *rows]


def point(
    x: float | str | None, series: str, value: float | None, interval: Interval | None
) -> Row:
    low, high = interval or (None, None)
    return {"x": x, "series": series, "value": value, "low": low, "high": high}


def tabulated(rows: Sequence[Row], x_title: str, y_title: str, shown: str) -> tuple[list[Row], Any]:
    """The rows, each with the words of its tooltip, and the same as a table for `usermeta`."""
    table, with_tips = [["Series", x_title, y_title, "95% interval"]], []
    for row in rows:
        ends = (row["low"], row["high"])
        interval = "" if row["low"] is None else " to ".join(format(end, shown) for end in ends)
        place = row["x"] if isinstance(row["x"], str) else f"{row['x']:,g}"
        table.append([row["series"] or y_title, place, format(row["value"], shown), interval])
        where = place if isinstance(row["x"], str) else f"{x_title.lower()} {place}"
        tip = f"{table[-1][0]}, {where}: {table[-1][2]}" + (f" ({interval})" if interval else "")
        with_tips.append(row | {"tip": tip})
    return with_tips, {"table": table, "tips": [row["tip"] for row in with_tips]}


def data_of(rows: Sequence[Row]) -> Any:
    return alt.Chart({"values": list(rows)})


def lines(
    rows: Sequence[Row],
    x_title: str,
    y_title: str,
    x_domain: tuple[float, float],
    *,
    y_format: str = "%",
    from_zero: bool = True,
    height: int = 150,
    rules: Sequence[tuple[str, float]] = (),
    level: tuple[str, float] | None = None,
) -> Any:
    """One line per series, with its interval as a band. `rules` mark x, and `level` marks y."""
    known = [row for row in rows if row["value"] is not None]
    rows, meta = tabulated(known, x_title, y_title, ".1%" if y_format == "%" else ".3g")
    names = list(dict.fromkeys(row["series"] for row in rows))
    legend = (
        alt.Legend(
            title=None,
            orient="top",
            labelLimit=190,
            columns=2 if max(map(len, names), default=0) > 16 else 3,
            symbolOpacity=1,
        )
        if names != [""]
        else None
    )
    x = alt.X(
        "x:Q",
        title=x_title,
        scale=alt.Scale(domain=list(x_domain), nice=False, zero=False, padding=12),
        axis=alt.Axis(
            format=",d",
            tickMinStep=1,
            grid=False,
            tickCount=int(min(8, max(x_domain[1] - x_domain[0], 1))),
        ),
    )
    # A fixed margin keeps the steps of stacked charts in line.
    axis = alt.Axis(format=y_format, minExtent=44, maxExtent=44, tickCount=4)
    y = alt.Y("value:Q", title=y_title, axis=axis, scale=alt.Scale(zero=from_zero))
    colour = alt.Color("series:N", scale=alt.Scale(domain=names, range=COLOURS), legend=legend)
    base = data_of(rows).encode(x=x, color=colour)
    shape = alt.Shape("series:N", scale=alt.Scale(domain=names), legend=legend)
    layers = [
        base.mark_area(opacity=0.13).encode(y=alt.Y("low:Q", title=y_title), y2="high:Q"),
        base.mark_line(strokeWidth=2).encode(y=y),
        base.mark_point(filled=True, size=50, opacity=1).encode(y=y, shape=shape, tooltip="tip:N"),
    ]
    layers = layers if any(row["low"] is not None for row in rows) else layers[1:]
    for index, (label, at) in enumerate(rules):
        marked = data_of([{"x": at, "label": label}]).encode(x=x)
        layers.append(marked.mark_rule(color=GREY, strokeDash=[4, 3]))
        side = 1 if 2 * at < sum(x_domain) else -1
        align = "left" if side > 0 else "right"
        text = marked.mark_text(align=align, dx=5 * side, y=height - 8 - 13 * index)
        layers.append(text.encode(text="label:N"))
    if level is not None:
        marked = data_of([{"value": level[1], "label": level[0]}]).encode(y=y)
        layers.append(marked.mark_rule(color=GREY, strokeDash=[2, 2]))
        layers.append(marked.mark_text(align="left", x=4, dy=-7).encode(text="label:N"))
    return alt.layer(*layers).properties(height=height, usermeta=meta)


def dots(
    rows: Sequence[Row],
    x_title: str,
    series: Sequence[str],
    colours: Sequence[str],
    domain: tuple[float, float] = (0, 1),
    shapes: Sequence[str] = (),
) -> Any:
    """One line per `x`, in the order given, with a dot and an interval for each series."""
    rows, meta = tabulated(
        [row for row in rows if row["value"] is not None], "Item", x_title, ".1%"
    )
    names = list(dict.fromkeys(row["x"] for row in rows))
    legend = alt.Legend(title=None, orient="top", columns=3, labelLimit=160)
    base = data_of(rows).encode(
        y=alt.Y(
            "x:N",
            title=None,
            sort=names,
            axis=alt.Axis(labelLimit=160, ticks=False, grid=True, labelPadding=10),
        ),
        color=alt.Color("series:N", scale=alt.Scale(domain=series, range=colours), legend=legend),
    )
    marks = alt.Scale(domain=series, range=list(shapes) or alt.Undefined)
    scale, axis = alt.Scale(domain=list(domain), clamp=True), alt.Axis(format="%", tickCount=5)
    return alt.layer(
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=x_title), x2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(
            x=alt.X("value:Q", title=x_title, scale=scale, axis=axis),
            shape=alt.Shape("series:N", scale=marks, legend=legend),
            tooltip="tip:N",
        ),
    ).properties(height=22 * len(names), usermeta=meta)
