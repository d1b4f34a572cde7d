"""Words and numbers that the terminal and the page say alike."""

from cuetrace.core.masking import MASK
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import PAIRED, Verdict
from cuetrace.cues.finder import cue_name
from cuetrace.report.wording.grades import GRADES, NO_EFFECT, SOME_EFFECT, shown_grade
from cuetrace.report.wording.rankings import points
from cuetrace.results.scan import ScanSummary
from cuetrace.results.summary import CueSummary, Interval, SettingsSummary, Summary

HEADLINES: dict[Verdict | None, str] = {
    "shortcut": "Shortcut found",
    "suspect": "Possible shortcut",
    "none_found": "No shortcut found",
    None: "No verdict",
}
MISSING = "\N{EN DASH}"


def percent(value: float | None, digits: int = 0) -> str:
    return MISSING if value is None else f"{value:.{digits}%}"


def decimal(value: float | None, digits: int = 2) -> str:
    return MISSING if value is None else f"{value:.{digits}f}"


def span(interval: Interval | None, digits: int = 0, *, as_percent: bool = True) -> str:
    if interval is None:
        return ""
    low, high = (f"{100 * end:.{digits}f}" if as_percent else f"{end:.2f}" for end in interval)
    return f"({low} to {high})"


def name_of(cue: CueSummary, summary: Summary) -> str:
    return cue_name(cue.text, cue.kind, cue.field if summary.names_fields else None)


def masking_note(summary: Summary | ScanSummary) -> list[str]:
    """For a summary that has been masked."""
    if isinstance(summary, ScanSummary):
        told = [cue.text for cue in summary.cues]
        told += [text for cue in summary.cues for row in cue.examples for text in row.texts]
    else:
        told = [*summary.reasons, *(cue.text for cue in worth_showing(summary))]
    if (found := MASK.search(" ".join(told))) is None:
        return []
    is_kept = summary.settings and summary.settings.options.get("examples")
    where = " The summary.json beside this report has the full text." if is_kept else ""
    hidden = f"A tag like {found[0]} stands for text that may be private, such as a link or an id."
    flags = "" if isinstance(summary, ScanSummary) else " --accept and --cue take the masked name."
    return [f"{hidden}{flags}{where}"]


def worth_showing(summary: Summary) -> list[CueSummary]:
    return [cue for cue in summary.cues if cue.named or cue.grade != "unused"]


def stabilization_sentences(summary: Summary) -> list[str]:
    found = summary.stabilization
    if found.threshold is None:
        return []
    peak, accuracy = "", ""
    if found.peak_step is not None:
        best = percent(found.peak_accuracy, 1)
        among = (
            " of a fully scored checkpoint" if any(x.eval_rows for x in summary.checkpoints) else ""
        )
        peak = f" The best accuracy{among} is {best}, first reached at step {found.peak_step:,}."
        accuracy = f", where accuracy is {percent(found.accuracy_at_rsp, 1)}"
    too_few = "There are too few checkpoints to tell whether drift settles."
    if found.rsp_step is None and not found.enough_checkpoints:
        return [too_few + peak]
    if found.rsp_step is None:
        rsp = f"No checkpoint meets the rule for the Reasoning Stabilization Point (RSP).{peak}"
    else:
        rsp = (
            "Drift is how much the words that matter to the model change between checkpoints. It "
            f"first falls to its threshold at step {found.rsp_step:,} (the Reasoning Stabilization "
            f"Point, or RSP){accuracy}.{peak}"
        )
    if not found.enough_checkpoints:
        return [rsp, too_few]
    if found.settled_step is None:
        return [rsp, "Drift never settles: it does not stay under half of its first value."]
    because = {
        "schedule": " The learning rate had halved by then, so the schedule could explain that.",
        "model": " The learning rate had not yet halved, so the schedule is an unlikely cause.",
        None: "",
    }
    settled = f"Drift settles under half of its first value from step {found.settled_step:,}."
    return [rsp, settled + because[found.cause]]


def keep_sentence(summary: Summary) -> str | None:
    kept, last = summary.recommended, summary.checkpoints[-1].name
    if len(summary.checkpoints) == 1 or kept.balanced_accuracy is None:
        return None
    caveat = "" if kept.name == last else f" The verdict above is for {last}."
    return f"Best checkpoint: {kept.name}. {kept.reason}{caveat}"


def changed_name(task: str | None) -> str:
    """What a cue's override rate is the share of."""
    if task in PAIRED:
        return "pairs flipped"
    return "rows shifted" if task == "score" else "predictions changed"


def cue_table(summary: Summary, most: int) -> tuple[list[str], list[list[str]]]:
    """The cues that matter, less any column that has nothing to say."""
    shown = [cue for i, cue in enumerate(worth_showing(summary)) if i < most or cue.named]
    columns = {
        "cue": [name_of(cue, summary) for cue in shown],
        "points to": [cue.label or MISSING for cue in shown],
        "grade": ["accepted" if cue.accepted else shown_grade(cue) for cue in shown],
        "mean shift": [MISSING if c.shift is None else points(c.shift, c.spread) for c in shown],
        changed_name(summary.task): [percent(cue.override_rate) for cue in shown],
        "worst-case accuracy": [percent(cue.harm.turned if cue.harm else None) for cue in shown],
        "learned by step": [
            MISSING if c.onset_step is None else f"{c.onset_step:,}" for c in shown
        ],
    }
    kept = {name: cells for name, cells in columns.items() if set(cells) - {MISSING}}
    return list(kept), [list(row) for row in zip(*kept.values(), strict=True)]


def cue_table_key(summary: Summary, header: list[str], rows: list[list[str]]) -> list[str]:
    """What its grades and its less plain columns mean."""
    grades = {row[header.index("grade")] for row in rows}
    meanings = {str(grade): text for grade, text in GRADES.items()} | {
        **dict.fromkeys((SOME_EFFECT, NO_EFFECT), GRADES["unused"]),
        "predictions changed": "The share of correct predictions that adding the cue changes.",
        "pairs flipped": "The share of correctly ranked pairs that adding the cue reverses.",
        "rows shifted": "The share of rows whose score the cue clearly moves.",
        "worst-case accuracy": "Accuracy when the cue points to the wrong "
        + ("answer." if summary.is_ranking else "label."),
    }
    return [f"{name}: {text}" for name, text in meanings.items() if name in {*grades, *header}]


def audited(settings: SettingsSummary | None) -> list[tuple[str, str]]:
    """What made a result, with only those options that differ from their defaults."""
    if settings is None:
        return []
    usual = AuditOptions().as_json()
    options = [
        f"{name} = {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in settings.options.items()
        if value not in (usual.get(name), None, [])
    ]
    return [
        *([("Model", settings.model)] if settings.model else []),
        *(
            (f"Data: {name}", ", ".join(x.paths) or "in memory")
            for name, x in settings.files.items()
        ),
        ("Options", "; ".join(options) or "the defaults"),
        ("Sentence encoder", settings.reference or "none"),
        ("Versions", ", ".join(f"{name} {number}" for name, number in settings.versions.items())),
    ]
