"""Files whose lines are a label and a text, as TREC's and fastText's are."""

import io
import re
from itertools import takewhile

from cuetrace.core.errors import InputError
from cuetrace.data.cells import cell_text, edited
from cuetrace.data.columns import KNOWN_NAMES
from cuetrace.data.formats.delimited import quote
from cuetrace.data.formats.encoding import Decoded
from cuetrace.data.table import Edits, NoRowsError, Table, name_key

_PREFIX = "__label__"
_SPACE = r"[^\S\r\n]"
_TEXT = rf"(?P<gap>{_SPACE}*)(?P<text>[^\r\n]*)"
_BARE_LABEL = re.compile(rf"\s*(?P<labels>\S++)(?= ){_TEXT}")
# A file has the first of these forms that fits all of its labelled lines.
_FASTTEXT_FORMS = (
    re.compile(rf"(?P<labels>(?:[\s,;|]*{_PREFIX}[^\s,;|]+)++)\s*[,;|]{_TEXT}"),
    re.compile(rf"(?P<labels>(?:[\s,;|]*{_PREFIX}\S+)+){_TEXT}"),
    re.compile(rf"(?P<gap>)(?P<text>.*?)(?: ?,)? (?P<labels>(?:[ ,]*{_PREFIX}\S++)+)\s*$"),
)
_NO_LABEL = re.compile(rf"(?P<labels>){_TEXT}")


def is_fasttext(text: str) -> bool:
    """Whether most lines have fastText's labels, and are not the rows of a table."""
    lines = re.findall(r"\S[^\r\n]*", text[:100_000])[:20]
    labelled = [x for x in lines if re.search(rf"^{_PREFIX}| {_PREFIX}\S+\s*$", x)]
    has_header = any(
        {name_key(cell.strip('"')) for cell in re.split(r"[,;|\t]", line)} & KNOWN_NAMES
        for line in takewhile(lambda line: _PREFIX not in line, lines)
    )
    are_wide = all(re.match(rf"\S+\t(?!{_PREFIX}).*\t.", line) for line in labelled)
    return len(labelled) > len(lines) / 2 and not has_header and not are_wide


def read_label_first(decoded: Decoded, origin: str) -> Table:
    lines = io.StringIO(decoded.text, newline="").readlines()
    places = [number for number, line in enumerate(lines, 1) if line.strip()]
    if not places:
        raise NoRowsError(f"{origin} is empty.")
    matches = _divide([lines[number - 1] for number in places], origin)
    labels = [_label(match["labels"]) for match in matches]
    # Spaces beyond those that every line has belong to the text, unless they line texts up.
    labelled = [match for match in matches if match["labels"] and match["text"]]
    aligned = len({match.start("text") for match in labelled}) == 1
    gap = min((len(match["gap"]) for match in labelled), default=0)
    starts = [
        min(m.start("text"), len(m.string) if aligned else m.start("gap") + gap) for m in matches
    ]
    texts = [match.string[i : match.end("text")] for match, i in zip(matches, starts, strict=True)]
    quoted = _quoted_rows(matches)
    texts = [x[1:-1].replace('""', '"') if row in quoted else x for row, x in enumerate(texts)]

    def rewrite(edits: Edits) -> bytes:
        changed = list(lines)
        for row, changes in edits.items():
            line, end = matches[row].string, matches[row].end("text")
            text = re.sub(r"\r\n?|\n", " ", edited(texts[row], changes[1]))
            text = quote(text, ",", always=row in quoted) if quoted else text
            changed[places[row] - 1] = line[: starts[row]] + text + line[end:]
        return decoded.encode("".join(changed))

    columns, cells = ["label", "text"], [labels, texts]
    if all(":" in label for label in labels):
        columns.append("coarse")
        cells.append([label.partition(":")[0] for label in labels])
    return Table(origin, columns, cells, places, rewrite=rewrite)


def _divide(lines: list[str], origin: str) -> list[re.Match[str]]:
    """Each line's labels and text."""
    if labelled := [line for line in lines if _PREFIX in line]:
        fitting = (form for form in _FASTTEXT_FORMS if all(map(form.match, labelled)))
        form = next(fitting, _FASTTEXT_FORMS[1])
        return [m for line in lines if (m := form.match(line) or _NO_LABEL.match(line))]
    matches = [match for line in lines if (match := _BARE_LABEL.match(line))]
    # First words of plain sentences repeat too, but most of the different ones occur only once.
    if len(matches) < len(lines) or len({m["labels"] for m in matches}) > max(2, len(lines) / 8):
        raise InputError(
            f"{origin}: found no columns. Its lines share no delimiter (tab, comma, semicolon "
            "or |) and do not each start with a label. Save it as CSV with a text column and "
            "a label column."
        )
    return matches


def _quoted_rows(matches: list[re.Match[str]]) -> set[int]:
    """The texts in quotes, if a CSV writer made the file: it quotes each that holds a quote."""
    if not all(
        m.string[m.end("labels") :].startswith((",", ";", "\t")) for m in matches if m["labels"]
    ):
        return set()
    rows = {row for row, match in enumerate(matches) if '"' in match["text"]}
    are_wrapped = all(re.fullmatch(r'"(?:[^"]|"")*+"', matches[row]["text"]) for row in rows)
    return rows if are_wrapped else set()


def _label(labels: str) -> str:
    names = [name.strip().rstrip(",;|").strip() for name in labels.split(_PREFIX)[1:]] or [labels]
    return names[0] if len(names) == 1 else cell_text(names)
