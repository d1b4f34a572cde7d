"""Write a study's page, tables and figures from its folder. No model is loaded."""

import re
from typing import Any
from urllib.parse import quote

import pandas as pd

from cuetrace.core.files import write_atomic
from cuetrace.core.progress import Reporter
from cuetrace.report.figures.drawing import Figure
from cuetrace.report.page import render
from cuetrace.report.writing import remove_others, write_figures
from cuetrace.studies.folder import StudyFolder
from cuetrace.studies.probing_paper import probing_outputs
from cuetrace.studies.results import StudyResults
from cuetrace.studies.rsp_paper import rsp_outputs
from cuetrace.studies.tables import StudyTable, general_outputs

_PAPERS = {"rsp": rsp_outputs, "probing": probing_outputs}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
}
_LATEX |= {"±": r"$\pm$", "<": r"\textless{}", ">": r"\textgreater{}"} | {
    c: f"\\{c}" for c in "&%$#_{}"
}


def write_study_report(folder: StudyFolder, reporter: Reporter) -> None:
    index = folder.read()
    results = StudyResults.gather(folder, index.entries)
    outputs = [*(_PAPERS[index.paper](results) if index.paper else ()), *general_outputs(results)]
    tables = [one for one in outputs if isinstance(one, StudyTable)]
    figures = [one for one in outputs if isinstance(one, Figure)]
    for table in tables:
        write_atomic(folder.path / "tables" / f"{table.name}.csv", as_csv(table.frame))
        write_atomic(folder.path / "tables" / f"{table.name}.tex", as_latex(table.frame))
    remove_others(folder.path / "tables", {table.name for table in tables}, (".csv", ".tex"))
    page = render(
        "study.html",
        figures,
        name=index.name,
        entries=index.entries,
        tables=[(table, readable(table.frame)) for table in tables],
        link=lambda audit: f"{quote(audit)}/report.html",
    )
    write_atomic(folder.path / "report.html", page.encode(errors="replace"))
    write_figures(figures, folder.path, reporter)


def as_csv(frame: pd.DataFrame) -> str:
    """A spreadsheet would run a name that starts like a formula."""

    def defused(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+@\t\r-]", cell) else cell

    return frame.astype(object).map(defused).to_csv(index=False)


def as_latex(frame: pd.DataFrame) -> str:
    shown = readable(frame)
    header, *rows = (
        " & ".join("".join(_LATEX.get(char, char) for char in cell) for cell in row) + r" \\"
        for row in (shown.columns.tolist(), *shown.to_numpy().tolist())
    )
    lines = [
        rf"\begin{{tabular}}{{{'l' * shown.shape[1]}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
    ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """Cells as text, with each standard deviation beside its mean."""

    def text(cell: Any) -> str:
        return "" if pd.isna(cell) else f"{cell:.3f}" if isinstance(cell, float) else str(cell)

    shown = frame.astype(object).map(text)
    for name in [name for name in shown.columns if f"{name}_sd" in shown]:
        shown[name] = shown[name] + shown.pop(f"{name}_sd").map(lambda sd: sd and f" ± {sd}")
    return shown
