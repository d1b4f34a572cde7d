"""Which columns hold the text and the label."""

from dataclasses import dataclass

from cuetrace.core.errors import InputError, listed
from cuetrace.data.cells import looks_structured
from cuetrace.data.files.spreadsheets import is_edits
from cuetrace.data.source import Data
from cuetrace.data.table import Table, name_key

_PAIRS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("sentence_1", "sentence_2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("question", "passage"),
    ("text1", "text2"),
    ("text_1", "text_2"),
    ("text_a", "text_b"),
    ("text", "text_pair"),
)
TEXT_NAMES = (
    "text",
    "sentence",
    "review",
    "content",
    "message",
    "comment",
    "tweet",
    "question",
    "body",
)
LABEL_NAMES = ("label", "gold_label", "labels")
_LIKELY_LABELS = ("target", "class", "category", "sentiment", "intent", "y")

KNOWN_NAMES = frozenset(
    (*TEXT_NAMES, *LABEL_NAMES, *_LIKELY_LABELS, *(n for p in _PAIRS for n in p))
)

UNTOKENISE = (
    "Pass the rows as they were before tokenising, or give each a 'text' of "
    "tokenizer.decode(row['input_ids'], skip_special_tokens=True)."
)

_SAMPLE_ROWS = 2000
_MOST_GROUPS = 50
_ROWS_PER_GROUP = 30


@dataclass(frozen=True)
class Columns:
    texts: tuple[int, ...]
    label: int | None
    """None where the rows are read without their labels."""


def choose_columns(table: Table, data: Data, *, labelled: bool = True) -> Columns:
    """Take what the user named, then well-known names, then the only column that could fit."""
    if table.holds_pairs(data):
        raise InputError(
            f"{table.origin} holds preference pairs, which only audit and scan read, and not under "
            "--unlabelled or --multi-label. To use it as rows with labels, pass --text and --label."
        )
    if is_edits(table) and not {data.text, data.pair, data.label} <= {None, *table.columns}:
        data = Data(data.source)
    is_named = labelled and data.label is not None
    label = table.require(str(data.label), "--label") if is_named else None
    pair = None if data.pair is None else table.require(str(data.pair), "--pair")
    if data.text is not None:
        texts: tuple[int, ...] = (table.require(str(data.text), "--text"),)
    else:
        texts = _detect_texts(table, taken={label, pair})
    if pair is not None:
        texts = (texts[0], pair)
    if label is None and labelled:
        label = _detect_label(table, texts)
    if len({*texts, label}) <= len(texts):
        raise InputError(
            f"{table.origin}: one column cannot serve twice. Give --text, --pair and --label "
            f"different columns of {listed(table.columns)}."
        )
    return Columns(texts, label)


def group_columns(table: Table, columns: Columns) -> list[str]:
    """The other columns that sort rows into a few sizeable groups, bar copies of the label."""
    assert columns.label is not None
    labels = {name_key(cell) for cell in set(table.cells[columns.label])} - {""}
    most, found = min(_MOST_GROUPS, len(table) // _ROWS_PER_GROUP), []
    for index, name in enumerate(table.columns):
        values = set(table.cells[index])
        if index in (*columns.texts, columns.label) or not 2 <= len(values) <= most:
            continue
        if not any(name_key(value) in labels or value.startswith(("[", "{")) for value in values):
            found.append(name)
    return [name for name in found if table.columns.count(name) == 1]


def _named(table: Table, names: tuple[str, ...], taken: set[int | None]) -> list[int]:
    found = (table.find(name) for name in names)
    return [index for index in found if index is not None and index not in taken]


def _sample(table: Table, column: int) -> list[str]:
    """Cells from all over the file, which may be sorted by label."""
    cells = table.cells[column][:: max(1, len(table) // _SAMPLE_ROWS)]
    return [cell for cell in cells if cell.strip()]


def _detect_texts(table: Table, taken: set[int | None]) -> tuple[int, ...]:
    found: list[int] = []
    # Label Studio keeps what was imported under `data`, and Argilla under `fields`.
    for above in ("", "data.", "fields.") if table.label_columns else ("",):
        for first, second in _PAIRS:
            if len(pair := _named(table, (above + first, above + second), taken)) == 2:
                return tuple(pair)
        if found := _named(table, tuple(above + name for name in TEXT_NAMES), taken):
            break
    found = found or _named(table, tuple(table.chats), taken)
    if not found:
        others = [i for i in range(len(table.columns)) if i not in taken]
        wordy = [i for i in others if _is_prose(_sample(table, i))]
        found = [i for i in wordy if not all(map(looks_structured, _sample(table, i)))]
        if not found and table.find("input_ids") is not None:
            raise InputError(f"{table.origin} has token ids and no text. {UNTOKENISE}")
        found = found or wordy[:1]  # a column of lists or objects, to be refused by name
    return (_only(table, found, "text", ", and the second text of a pair with --pair"),)


def _only(table: Table, found: list[int], role: str, more_advice: str = "") -> int:
    if len(found) == 1:
        return found[0]
    candidates = [table.columns[i] for i in found] or table.columns
    raise InputError(
        f"{table.origin}: cannot tell which of {listed(candidates)} holds the {role}. Name it "
        f"with --{role}{more_advice}."
    )


def _is_prose(cells: list[str]) -> bool:
    wordy = sum(len(cell.split()) > 2 or (len(cell) > 3 and not cell.isascii()) for cell in cells)
    return wordy > len(cells) / 2 and len(set(cells)) > len(cells) / 4


def _detect_label(table: Table, texts: tuple[int, ...]) -> int:
    exported = _named(table, table.label_columns, {*texts})
    pool = exported or [i for i in range(len(table.columns)) if i not in texts]
    taken: set[int | None] = {i for i in range(len(table.columns)) if i not in pool}
    if found := _named(table, LABEL_NAMES, taken):
        return found[0]
    found = _named(table, _LIKELY_LABELS, taken)
    others = [i for i in pool if set(_sample(table, i)) - {"[]"}]
    if not found:
        found = others if len(others) == 1 else [i for i in others if _repeats(_sample(table, i))]
    return _only(table, found, "label")


def _repeats(cells: list[str]) -> bool:
    return 2 <= len({name_key(cell) for cell in cells}) <= len(cells) / 2
