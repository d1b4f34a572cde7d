"""Every option of an audit and of a training run, with its default and its help."""

import os
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator

from cuetrace.core.errors import InputError
from cuetrace.core.options import Flag, Options, option

Method = Literal["grad_x_input", "grad_l2", "integrated_gradients"]
Similarity = Literal["spearman", "cosine"]
Part = Literal["drift", "cues", "layers"]
Schedule = Literal["linear", "constant", "cosine"]
Pooling = Literal["first", "mean", "last"]
Protocol = Literal["leak-free", "published"]
PathLike = str | os.PathLike[str]

Explainer = Callable[..., Any]
"""A user's own method: `(model, inputs, targets)` to a tensor of scores, [rows, tokens]."""

CUES, MODEL, EFFORT, OUTPUT = "Cues", "Model", "Effort", "Output"
_DRIFT, _LAYERS, _TRAINING, _SERVER = "Drift", "Layers", "Training", "Server"

DEFAULT_CAP = 10_000
"""On the texts that are sent to a server."""


def _from_any_folder(value: object) -> object:
    """A file's whole path, for commands that are run later. A bare word is a name."""
    is_path = isinstance(value, os.PathLike) or (isinstance(value, str) and not value.isalpha())
    path = Path(str(value)).expanduser()
    if is_path and os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long name)
        return str(path.resolve())
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class AuditSettings(Options):
    """What shapes an audit's results. The manifest records these, and a study file sets them."""

    only: tuple[Part, ...] = option(
        ("drift", "cues", "layers"), "The parts to run.", Flag("PARTS", EFFORT, str), min_length=1
    )
    cue: tuple[str, ...] = option((), "Phrases to test, however rare they are.", Flag("TEXT", CUES))
    forbid: tuple[str, ...] = option(
        (), "Phrases that the model must not rely on.", Flag("TEXT", CUES)
    )
    forbid_pattern: tuple[str, ...] = option(
        (), "Regular expressions for text that it must not rely on.", Flag("REGEX", CUES)
    )
    terms: tuple[str, ...] = option(
        (),
        "Terms that should all score alike: a file, or countries, cities, names or identities.",
        Flag("FILE|LIST", CUES),
    )
    reference: str | None = option(
        None,
        "The encoder that says what a cue means, or none. Default: a small sentence encoder.",
        Flag("MODEL|none", CUES),
    )
    max_override: float | None = option(
        None,
        "The share of predictions that a cue may change. Default: 15 points over its control.",
        Flag("P", CUES),
        ge=0,
        le=1,
    )
    method: Method | Explainer = option(
        "grad_x_input",
        "grad_x_input, grad_l2 or integrated_gradients. In Python also a function of `(model, "
        "inputs, targets)` that returns a score for each token.",
        Flag("NAME", _DRIFT, Method),
    )
    ig_steps: int | None = option(
        None, "Fixed steps of integrated gradients. Default: adaptive.", Flag("N", _DRIFT), ge=2
    )
    similarity: Similarity = option(
        "spearman", "Compare attributions by spearman or cosine.", Flag("NAME", _DRIFT)
    )
    special_tokens: bool = option(
        True, "Count special tokens in drift and mass.", Flag(None, _DRIFT)
    )
    window: int = option(2, "The RSP's window.", Flag("N", _DRIFT), ge=1)
    threshold: float | None = option(
        None, "The RSP's threshold. Default: the median drift.", Flag("X", _DRIFT), ge=0
    )
    exact: bool = option(
        False,
        "Measure every checkpoint on every row, in full precision, even where fewer would do.",
        Flag(None, EFFORT),
    )
    drift_rows: int | None = option(
        None,
        "The eval rows on which drift is measured. Default: as many as it needs, up to 500.",
        Flag("N", EFFORT),
        ge=2,
    )
    eval_rows: int = option(10_000, "The most rows to score of a dataset.", Flag("N", EFFORT), ge=2)
    task: Literal["score", "preference", "judge"] | None = option(
        None,
        "score, preference or judge. Default: what the data and the model show.",
        Flag("NAME", MODEL),
    )
    max_length: int | None = option(
        None, "The length in tokens at which training cut texts.", Flag("N", MODEL), ge=4
    )
    decision_threshold: float | None = option(
        None,
        "The probability at which the second of two labels, or any of several, is given. "
        "Default: 0.5.",
        Flag("P", MODEL),
        gt=0,
        lt=1,
    )
    max_calls: int | None = option(
        None,
        "The most texts to send to the model. Default: 10,000 for a URL.",
        Flag("N", MODEL),
        ge=100,
    )
    unlabelled: bool = option(
        False, "The eval rows have no labels, as in production.", Flag(None, EFFORT)
    )
    template: str | None = option(
        None, "Contrast pairs from {text}, {pair} and {answer}.", Flag("nli|TEXT", _LAYERS)
    )
    pooling: Pooling | None = option(
        None, "first, mean or last. Default: what the head reads.", Flag("NAME", _LAYERS)
    )
    protocol: Protocol = option(
        "leak-free", "leak-free, or published to probe as the paper did.", Flag("NAME", _LAYERS)
    )
    layer_rows: int | None = option(
        None, "Rows of each dataset to probe. Default: 400.", Flag("N", _LAYERS), ge=16
    )
    layer_checkpoints: int = option(3, "The most checkpoints to probe.", Flag("N", _LAYERS), ge=1)
    seed: int = option(0, "Seeds the rows that cues are tested on.", Flag("N", EFFORT))
    examples: bool = option(True, "Show your rows in the report and summary.", Flag(None, OUTPUT))

    @field_validator("only", mode="before")
    @classmethod
    def _split_commas(cls, value: object) -> object:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @field_validator("reference", "terms", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        if isinstance(value, list | tuple):
            return [*map(_from_any_folder, value)]
        return _from_any_folder(value)

    @field_validator("cue", "forbid")
    @classmethod
    def _not_blank(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(text.strip() for text in texts):
            raise ValueError("a cue needs some text")
        return tuple(dict.fromkeys(text.strip() for text in texts))

    @property
    def names_cues(self) -> bool:
        return bool(self.cue or self.forbid or self.forbid_pattern or self.terms)

    @property
    def method_name(self) -> str:
        return self.method if isinstance(self.method, str) else "custom"

    @property
    def most_drift_rows(self) -> int:
        return self.drift_rows or 500

    @property
    def probed_rows(self) -> int:
        return self.layer_rows or (1000 if self.protocol == "published" else 400)

    @property
    def repeats(self) -> int:
        return 5 if self.protocol == "published" else 3

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"method"}) | {"method": self.method_name}


class AuditOptions(AuditSettings):
    """The settings, and how this audit is loaded and run."""

    base: PathLike | None = option(
        None, "The pretrained model that the run started from.", Flag("MODEL", None, str)
    )
    tokenizer: Any = option(
        None, "The tokenizer, if the run does not hold it.", Flag("DIR", MODEL, str)
    )
    checkpoint: tuple[PathLike, ...] = option(
        (), "Audit just these folders or steps, earliest first.", Flag("DIR", MODEL)
    )
    classes: tuple[str, ...] = option(
        (), "The names of the model's outputs, in their order.", Flag("A,B,...", MODEL, str)
    )
    multi_label: bool = option(False, "A text may have several labels, or none.", Flag(None, MODEL))
    model_version: str | None = option(
        None,
        "Your name for this version of a function, an estimator or a server. Audits into one "
        "folder under one name share its answers.",
        Flag("NAME", MODEL),
    )
    api: Literal["tei", "vllm", "chat", "moderation"] | None = option(
        None,
        "tei, vllm, chat or moderation. Default: what the end of the URL shows.",
        Flag("NAME", _SERVER),
    )
    served_model: str | None = option(None, "The server's name for it.", Flag("NAME", _SERVER))
    prompt: PathLike | None = option(
        None, "A chat model's prompt, with {text} where a row goes.", Flag("FILE", _SERVER, str)
    )
    concurrency: int = option(4, "Requests at a time.", Flag("N", _SERVER), ge=1, le=256)
    preprocess: Callable[[str], str] | None = option(
        None, "The clean-up that texts went through in training. It runs after each edit."
    )
    group: tuple[str, ...] = option((), "Columns to break accuracy down by.")
    accept: Any = option(
        None, "Findings to leave out of the verdict, one a line.", Flag("FILE", CUES, Path)
    )
    device: str | None = option(
        None, "cpu, cuda, cuda:N or mps. Default: the best there is.", Flag("D", MODEL)
    )
    trust_remote_code: bool = option(
        False, "Run code that comes with the model.", Flag(None, MODEL)
    )
    ray: str | None = option(None, "Spread the work over Ray.", Flag("local|ADDRESS", EFFORT))
    ray_cpus: float | None = option(None, "CPUs for each task. Default: 1.", Flag("N", EFFORT))
    ray_gpus: float | None = option(
        None, "GPUs for each task. Default: 1 if there are any.", Flag("N", EFFORT)
    )
    quiet: bool = option(False, "Print no progress.", Flag(None, OUTPUT))

    @field_validator("classes", mode="before")
    @classmethod
    def _as_names(cls, value: Any) -> object:
        if not hasattr(value, "__iter__"):
            return value
        given = value if not isinstance(value, str) else [value]
        given = str(given[0]).split(",") if isinstance(given, list) and len(given) == 1 else given
        names = [str(name).strip() for name in given]
        if len(names) == 1 or "" in names or len(set(names)) < len(names):
            raise ValueError("it takes two or more different names")
        return names

    @field_validator("checkpoint", mode="before")
    @classmethod
    def _steps_as_names(cls, value: object) -> object:
        several = [value] if isinstance(value, Integral) else value
        if not isinstance(several, list | tuple | range):
            return value
        return [str(one) if isinstance(one, Integral) else one for one in several]

    @classmethod
    def checked(cls, **values: Any) -> Self:
        if hasattr(values.get("base"), "state_dict"):
            raise InputError(
                "base is a folder or a hub id, not a model in memory. Pass the name that you "
                "gave from_pretrained, or write the model to a folder with save_pretrained."
            )
        return super().checked(**values)


class TrainSettings(Options):
    epochs: int = option(3, "Each saves a checkpoint.", Flag("N", _TRAINING), ge=1)
    batch_size: int = option(32, "Rows per step.", Flag("N", _TRAINING), ge=1)
    learning_rate: float = option(5e-5, "AdamW's.", Flag("X", _TRAINING), gt=0)
    weight_decay: float = option(0.01, "AdamW's.", Flag("X", _TRAINING), ge=0)
    schedule: Schedule = option("linear", "linear, constant or cosine.", Flag("NAME", _TRAINING))
    max_length: int = option(128, "Cut texts at N tokens.", Flag("N", _TRAINING), ge=4)
    add_token: tuple[str, ...] = option(
        (), "Add this to the vocabulary as one token.", Flag("TEXT", _TRAINING)
    )
    precision: Literal["fp32", "bf16"] = option("fp32", "fp32 or bf16.", Flag("NAME", _TRAINING))
    seed: int = option(0, "Seeds training and its rows.", Flag("N", _TRAINING), ge=0, lt=2**32)
