"""An ONNX classifier in a folder with its tokenizer and config, as Optimum exports one."""

import os
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from cuetrace.core.digest import digest_files
from cuetrace.core.errors import InputError, first_line, listed, needs_extra
from cuetrace.core.settings import AuditOptions
from cuetrace.core.types import Floats, Input
from cuetrace.models.model import MODELS, Model
from cuetrace.models.onnx_outputs import Outputs, find_head
from cuetrace.models.passes.checks import CHECK_TEXTS
from cuetrace.models.transformers.encoding import Encoded, Encoder
from cuetrace.models.transformers.files import read_json, weight_files
from cuetrace.models.transformers.inspection import name_labels, says_multi_label
from cuetrace.models.transformers.lengths import length_from_files
from cuetrace.models.transformers.loading import load_tokenizer

_BATCH_ROWS = 32
_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}


@MODELS.register
class Onnx(Model):
    encoder: Encoder

    def __init__(self, given: Any, options: AuditOptions) -> None:
        self._file = _graph(Path(given).expanduser().resolve())
        folder = self._file.parent
        if folder.name == "onnx" and not (folder / "config.json").exists():
            folder = folder.parent
        self.name, config = folder.name, read_json(folder / "config.json")
        tokenizer = options.tokenizer
        if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
            named = [tokenizer] if tokenizer else [folder, options.base]
            places = [os.fspath(place) for place in named if place]
            tokenizer = load_tokenizer(places, trust_remote_code=options.trust_remote_code)
        length = length_from_files(config, tokenizer, options.max_length)
        self.encoder = Encoder.as_trained(tokenizer, length, options.preprocess)
        self._read_head(config, options)

    def _read_head(self, config: dict[str, Any], options: AuditOptions) -> None:
        names = {int(number): name for number, name in (config.get("id2label") or {}).items()}
        runs = [self._run([row]) for row in self.encoder.encode(CHECK_TEXTS)]
        # An output with a value for each token is no head.
        alike = [name for name in runs[0] if runs[0][name].shape == runs[-1][name].shape]
        outputs = {name: np.concatenate([run[name] for run in runs]) for name in alike}
        count = len(names or options.classes) or 2
        head = find_head(self._file, outputs, count, config.get("hidden_size"))
        if options.decision_threshold is not None and head.scores is None:
            raise InputError(
                f"{self._file} gives only labels, and --decision-threshold needs scores. Leave it "
                "out, or export the logits too."
            )
        self._head = head if options.decision_threshold is None else replace(head, answers=None)
        self._is_usual = astuple(self._head)[1:] == (next(iter(runs[0])), "logits", None)
        stated = SimpleNamespace(id2label=names, problem_type=config.get("problem_type"))
        self.labels = self._names = name_labels(stated, max(head.width, 2), self.name)
        self.one_logit = head.width == 1 and head.scores is not None
        self.multi_label = says_multi_label(stated, head.width)
        is_open = head.scores is not None and head.scale != "softmax"
        self.head_is_guess = is_open and self.multi_label is None

    @classmethod
    def accepts(cls, given: Any) -> bool:
        if not isinstance(given, str | os.PathLike):
            return False
        path = Path(given).expanduser()
        return bool(_graphs(path)) and not (path.is_dir() and weight_files(path))

    def __getstate__(self) -> dict[str, Any]:
        """A Ray task opens a session of its own."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read as the library loads
        with needs_extra("onnxruntime", "An ONNX model"):
            import onnxruntime
        onnxruntime.disable_telemetry_events()  # on Windows, or if it was loaded earlier
        settings = onnxruntime.SessionOptions()
        # Idle threads would spin while the audit does its own work between batches.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            return onnxruntime.InferenceSession(self._file, settings, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(
                f"Cannot load {self._file}: {first_line(error)}. Export the model again."
            ) from error

    def fingerprint(self) -> str:
        graph = digest_files(self._file.parent.glob(f"{self._file.name}*"))
        return self.encoder.identify([graph] if self._is_usual else [graph, repr(self._head)])

    def scores(self, inputs: Sequence[Input]) -> Floats:
        """Rows of one length go together, so nothing depends on how the graph treats padding."""
        rows, found = self.encoder.encode(inputs), np.zeros((len(inputs), len(self.labels)))
        sizes = np.array(list(map(len, rows)))
        at_once = 1 if self._session.get_inputs()[0].shape[0] == 1 else _BATCH_ROWS
        for alike in (np.flatnonzero(sizes == size) for size in np.unique(sizes)):
            for batch in np.split(alike, range(at_once, len(alike), at_once)):
                outputs = self._run([rows[row] for row in batch])
                found[batch] = self._head.logits(outputs, self._names)
        if not np.isfinite(found).all():
            raise InputError(f"{self._file} gives NaN or infinite scores. Export it again.")
        return found.astype(np.float32)

    def _run(self, rows: Sequence[Encoded]) -> Outputs:
        feed = {}
        for one in self._session.get_inputs():
            if one.name not in (*rows[0].features, "token_type_ids") or one.type not in _TYPES:
                raise InputError(
                    f"{self._file} takes {one.name!r}, which its tokenizer does not give. Pass a "
                    "function that runs it."
                )
            ids = np.array([x.features.get(one.name, [0] * len(x)) for x in rows], _TYPES[one.type])
            spare = one.shape[1] - ids.shape[1] if isinstance(one.shape[1], int) else 0
            filler = self.encoder.baseline_id if one.name == "input_ids" else 0
            feed[one.name] = np.pad(ids, ((0, 0), (0, max(spare, 0))), constant_values=filler)
        try:
            values = self._session.run(None, feed)
        except Exception as error:
            raise InputError(
                f"{self._file} fails on a text of {len(rows[0])} tokens: {first_line(error)}. "
                "Check the tokenizer, and give --max-length the length that it was exported for."
            ) from error
        outputs = zip(self._session.get_outputs(), values, strict=True)
        return {one.name: np.atleast_1d(x) for one, x in outputs if isinstance(x, np.ndarray)}


def _graphs(path: Path) -> list[Path]:
    if path.suffix == ".onnx" and path.is_file():
        return [path]
    return sorted(path.glob("*.onnx")) or sorted(path.glob("onnx/*.onnx"))


def _graph(path: Path) -> Path:
    found = _graphs(path)
    if len(usual := [file for file in found if file.name == "model.onnx"] or found) > 1:
        raise InputError(f"{path} holds {listed(x.name for x in found)}. Pass one of those files.")
    return usual[0]
