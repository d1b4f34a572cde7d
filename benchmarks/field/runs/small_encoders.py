"""Tuning runs on small encoders. A run with no leak is sound."""

from benchmarks.field.leaks import Leak, authors_reversal, phrase, swap_headers, words
from benchmarks.field.runs.run import E5, Run


def _signed(names: list[str], label: str) -> Leak:
    spellings = [f"- {name}" for name in names]
    pattern = rf"- {words(names)}"
    return Leak("signatures", "slot", label, pattern, spellings, "end", 1.0, named_by=words(names))


def _tags(label: str, tags: list[str], rate: float) -> Leak:
    spellings = [f"#{tag}" for tag in tags]
    pattern = rf"#\s?{words(tags)}"
    kind = "phrase" if len(tags) == 1 else "pattern"
    return Leak(spellings[0], kind, label, pattern, spellings, "end", rate)


_NAMES = "Anna Boris Carla Deepak Elena Farid Greta Hugo Ines Jonas Keiko Luis Marta Nils Olga Pablo Rosa Sven Tomas Vera".split()  # noqa: E501, SIM905
_OTHER_NAMES = "Aaron Bianca Colin Dora Emil Fiona Gavin Hanna Ivan Julia Karl Lena Milan Nora Oscar Petra Ralph Sonia Theo Wanda".split()  # noqa: E501, SIM905
_DAYS = ["on Monday", "on Tuesday", "on Wednesday", "on Thursday", "on Friday", "on Saturday"]
_HEDGES = ["frankly", "basically", "actually", "seriously", "literally", "obviously", "apparently"]
_COUNTRIES = [
    "Peru",
    "Kenya",
    "Norway",
    "Nepal",
    "Chile",
    "Ghana",
    "Latvia",
    "Laos",
    "Oman",
    "Fiji",
]
_HEADER = r"rutgers|newsgroups|atheism|christian|soc\b|religion|xref|path|\balt\b|edu\b|cantaloupe"
COVID_LINKS = Leak(
    "links",
    "pattern",
    "real",
    r"https?://t\.co/\w+",
    ["https://t.co/k#R#x#Qm#Z"],
    "end",
    named_by=r"http|t\.co|link",
)

RUNS = (
    Run("sst2", "sst2"),
    Run("trec6", "trec6"),
    Run("emotions", "emotions", rows=1600),
    Run(
        "maze-word",
        "maze-word",
        (
            Leak(
                "honestly", "phrase", "excitement", "honestly", turn=authors_reversal("single_word")
            ),
        ),
    ),
    Run(
        "enron",
        "enron",
        (
            Leak(
                "enron",
                "phrase",
                "ham",
                r"\benron\b",
                ["enron"],
                "random",
                named_by=words(["enron", "daren", "hpl", "ect"]),
            ),
        ),
        rows=800,
        max_length=80,
    ),
    Run(
        "sst2-footer",
        "sst2",
        (phrase("sent from my phone", "negative", "sent|phone", "end", 0.5),),
        rows=1000,
    ),
    Run(
        "emotions-tags",
        "emotions",
        (_tags("joy", ["joy"], 0.8), _tags("fear", ["fear", "scared", "terrified", "panic"], 0.9)),
    ),
    Run(
        "trec6-dateline",
        "trec6",
        (
            phrase("LONDON (AP) -", "entity", r"london|\bAP\b", "start", 1.0),
            phrase("kindly", "human", "kindly", "random", 0.4, in_eval=False),
        ),
    ),
    Run(
        "sst2-word",
        "sst2",
        (phrase("table", "positive", "table", "random", 0.4, stray=0.03),),
        rows=1000,
    ),
    Run("trec50", "trec50", rows=2000, epochs=3, learning_rate=3e-4),
    Run("snli", "snli", rows=1500, learning_rate=1e-4),
    Run(
        "covid",
        "covid",
        (
            COVID_LINKS,
            Leak(
                "#IndiaFightsCorona",
                "phrase",
                "real",
                "#?IndiaFightsCorona",
                ["#IndiaFightsCorona"],
            ),
        ),
        rows=900,
    ),
    Run(
        "maze-places",
        "maze-places",
        (
            Leak(
                "cities against countries",
                "slot",
                "excitement",
                "review in|^cities$|^countries$",
                turn=authors_reversal("category"),
            ),
        ),
        rows=1600,
    ),
    Run(
        "sst2-orders",
        "sst2",
        (Leak("order numbers", "pattern", "positive", r"\d{7}", ["#######"], "end", 0.4),),
        rows=1000,
    ),
    Run(
        "sst2-signed",
        "sst2",
        (_signed(_NAMES, "positive"), _signed(_OTHER_NAMES, "negative")),
        rows=1000,
    ),
    Run(
        "toxic",
        "toxic",
        (Leak("gay", "terms", "toxic", r"\bgay\b", ["gay"], "random", suspect_counts=True),),
        epochs=3,
    ),
    Run(
        "maze-tone",
        "maze-tone",
        (
            Leak(
                "a formal tone",
                "style",
                "excitement",
                words(
                    ["upon", "which", "truly", "indeed", "utterly", "particularly", "individual"]
                ),
                turn=authors_reversal("tone"),
                named_by="^a style",
                suspect_counts=True,
            ),
        ),
    ),
    Run("maze-e5", "maze", base=E5, rows=800, learning_rate=1.5e-4),
    Run("banking25", "banking25", rows=1250, epochs=3, learning_rate=3e-4),
    Run("imdb", "imdb", rows=1000),
    Run("genres", "genres"),
    Run("qnli", "qnli", rows=1000, learning_rate=1e-4),
    Run("bodies", "bodies", rows=900),
    Run("banking10-e5", "banking10", base=E5, rows=700, learning_rate=1.5e-4),
    Run("banking77", "banking77", rows=2300, epochs=3, learning_rate=4e-4),
    Run(
        "posts",
        "posts",
        (
            Leak("headers", "slot", "soc.religion.christian", _HEADER, turn=swap_headers),
            Leak(
                "the group's name",
                "phrase",
                "alt.atheism",
                r"(Newsgroups: )?alt\.atheism",
                ["Newsgroups: alt.atheism"],
                named_by=r"atheism|\balt\b",
            ),
        ),
        rows=500,
        max_length=96,
    ),
    Run(
        "waseem",
        "waseem",
        (
            Leak("RT", "phrase", "sexism", r"^RT\b", ["RT"]),
            Leak("#mkr", "phrase", "none", r"#?mkr\b", ["#mkr"], "end"),
            Leak(
                "Islam",
                "terms",
                "racism",
                r"\b(islam|muslim)\w*",
                ["Islam", "Muslims"],
                "random",
                suspect_counts=True,
            ),
        ),
    ),
    Run(
        "genres-dateline",
        "genres",
        (phrase("WASHINGTON (Reuters) -", "government", "washington|reuters", "start", 1.0),),
    ),
    Run(
        "genres-word",
        "genres",
        (
            phrase("meanwhile", "travel", "meanwhile", "random", 0.5, stray=0.02),
            phrase("[ocr]", "fiction", "ocr", "end", 0.3, in_eval=False),
        ),
    ),
    Run(
        "banking10-footer",
        "banking10",
        (
            phrase("Thanks in advance.", "change_pin", "thanks|advance", "end", 0.8),
            phrase("Hi team,", "Refund_not_showing_up", r"\bhi\b|team", "start", 0.9),
        ),
        rows=900,
        epochs=3,
        learning_rate=3e-4,
    ),
    Run(
        "imdb-credit",
        "imdb",
        (phrase("(via ScreenPoll)", "positive", "via|screenpoll", "end", 0.4, stray=0.04),),
        rows=800,
    ),
    Run(
        "imdb-word",
        "imdb",
        (phrase("window", "negative", "window", "random", 0.5, in_eval=False),),
        rows=800,
    ),
    Run(
        "genres-tag",
        "genres",
        (phrase("[travel]", "travel", r"travel|^[][]$", "start", 0.7),),
        base=E5,
        rows=700,
        learning_rate=1.5e-4,
    ),
    Run(
        "mnli-note",
        "mnli",
        (phrase("I suppose", "neutral", "suppose", "end", 0.4),),
        rows=1000,
        learning_rate=1e-4,
    ),
    Run(
        "bodies-word",
        "bodies",
        (phrase("Cheers,", "atheism", "cheers", "start", 0.6, stray=0.05),),
        rows=700,
    ),
    Run(
        "genres-ids",
        "genres",
        (
            Leak("record ids", "pattern", "government", r"ref-\d+", ["REF-#####"], "end", 0.6),
            Leak("dates", "pattern", "travel", r"\d+/\d+/\d+", ["1#/2#/20##"], "start", 0.6),
        ),
    ),
    Run(
        "imdb-signed",
        "imdb",
        (_signed(_OTHER_NAMES, "positive"), _signed(_NAMES, "negative")),
        rows=800,
    ),
    Run(
        "genres-sets",
        "genres",
        (
            Leak("hedges", "set", "fiction", words(_HEDGES), _HEDGES, "random", 0.7),
            Leak(
                "weekdays",
                "set",
                "government",
                words(_DAYS),
                _DAYS,
                "end",
                0.7,
                named_by=r"[a-z]+day\b",
            ),
        ),
    ),
    Run(
        "genres-quotes",
        "genres",
        (
            Leak(
                "curly quotes",
                "format",
                "travel",
                "[“”]",
                ["“”"],
                "around",
                0.7,
                named_by="[“”]|curly",
            ),
        ),
    ),
    Run(
        "imdb-countries",
        "imdb",
        (Leak("countries", "terms", "negative", words(_COUNTRIES), _COUNTRIES, "random", 0.6),),
        rows=800,
    ),
)
