"""Mean-pooled hidden states of a frozen pretrained model."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch

from cuetrace.core.progress import Advance
from cuetrace.core.types import Floats
from cuetrace.models.batching import Batch, Batcher
from cuetrace.models.encoding import Encoder, choose_max_length
from cuetrace.models.kernels import OneDnnLinear, onednn_may_help
from cuetrace.models.loading import load_backbone, load_tokenizer


class Embedder:
    def __init__(
        self, folder: Path, max_length: int, device: torch.device, *, trust_remote_code: bool
    ) -> None:
        self._model = load_backbone(folder, trust_remote_code=trust_remote_code).to(device)
        # The base's own tokenizer: the run's may have tokens that the base never saw.
        tokenizer = load_tokenizer([folder], trust_remote_code=trust_remote_code)
        self._encoder = Encoder(tokenizer, choose_max_length(self._model, tokenizer, max_length)[0])
        self._batcher = Batcher.for_device(device, self._encoder.baseline_id)
        self._fast = False
        plain = self.embed(["a check"])
        self._fast = onednn_may_help(device)
        try:
            self._fast = self._fast and np.allclose(self.embed(["a check"]), plain, atol=1e-4)
        except RuntimeError:
            self._fast = False

    def embed(self, texts: Sequence[str], advance: Advance | None = None) -> Floats:
        encoded = self._encoder.encode([(text or " ",) for text in texts])
        with torch.no_grad(), OneDnnLinear() if self._fast else nullcontext():
            return np.array(self._batcher.map(self._mean_states, encoded, advance))

    def _mean_states(self, batch: Batch, _indices: list[int]) -> list[Floats]:
        mask = batch["attention_mask"]
        states = self._model(input_ids=batch["input_ids"], attention_mask=mask).last_hidden_state
        means = (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        return list(means.cpu().numpy())
