"""A pretrained model with no head. It has layers, and no answers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cuetrace.core.digest import digest
from cuetrace.core.settings import AuditOptions, Pooling
from cuetrace.core.types import Floats, Input
from cuetrace.models.internals.states import StateReader
from cuetrace.models.model import Model
from cuetrace.models.transformers.encoding import Encoder
from cuetrace.models.transformers.files import model_folder, weights_fingerprint
from cuetrace.models.transformers.loading import pick_device


class Pretrained(Model):
    """Only loading shows that a folder has no head, so it is made by the adapter that tried."""

    abilities = frozenset({"hidden states"})

    def __init__(self, given: Any, options: AuditOptions) -> None:
        self.name, self.labels, device = given, (), pick_device(options.device)
        self._folder, self.device = model_folder(given), str(device)
        self._reader = StateReader.of_pretrained(
            self._folder,
            options.max_length,
            device,
            options.preprocess,
            trust_remote_code=options.trust_remote_code,
        )
        self.encoder = self._reader.encoder

    @classmethod
    def accepts(cls, given: Any) -> bool:
        return False

    def scores(self, inputs: Sequence[Input]) -> Floats:
        raise NotImplementedError

    def fingerprint(self) -> str:
        return digest(weights_fingerprint(self._folder), self._reader.encoder.fingerprint)

    def state_reader(self) -> StateReader:
        return self._reader

    @cached_property
    def pooling(self) -> Pooling:
        return self._reader.natural_pooling()


def base_fingerprint(base: str) -> str:
    return weights_fingerprint(model_folder(base))


def base_reader(base: str, like: Model, options: AuditOptions) -> StateReader:
    """The model that a run started from, on its device and cutting texts as it does."""
    update = {"max_length": like.encoder.max_length, "device": like.device}
    reader = Pretrained(base, options.model_copy(update=update)).state_reader()
    if isinstance(like.encoder, Encoder):
        reader.encoder.pair_cut = like.encoder.pair_cut
        reader.encoder.lay_out(like.encoder.layout, like.encoder)
    return reader
