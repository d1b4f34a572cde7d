"""Hugging Face's Text Embeddings Inference."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError
from scipy.special import expit, softmax

from cuetrace.core.errors import InputError
from cuetrace.core.types import NUMBER_LABELS, Input
from cuetrace.models.rewards import are_scores
from cuetrace.models.served.api import Api, Reply, in_order, refuse_outputs
from cuetrace.models.served.client import Client


class _Head(Reply):
    id2label: dict[int, str] | None = None


class _Info(Reply):
    model_type: dict[str, _Head]
    max_client_batch_size: PositiveInt


class _Score(Reply):
    label: str
    score: float


class _Rank(Reply):
    index: int
    score: float


_SCORES, _RANKS = TypeAdapter(list[list[_Score]]), TypeAdapter(list[_Rank])


class Tei(Api):
    paths, shapes = ("/predict",), ("classes", "score", "preference")
    _outputs: Sequence[str] = ()
    """The server's names for them, in their order."""

    def check(self) -> None:
        """It takes pairs as they are."""

    def meet(self, client: Client) -> None:
        folder = client.url.path.rstrip("/").rpartition("/")[0]
        try:
            info = _Info.model_validate(client.get(client.url.copy_with(path=f"{folder}/info")))
        except ValidationError:  # a gateway may pass on the one route alone
            return
        if "embedding" in info.model_type:
            raise InputError("The server has an embedding model. Serve a classifier or a reranker.")
        self.batch_size = min(info.max_client_batch_size, self.batch_size)
        for head in info.model_type.values():
            self._outputs = [name for _, name in sorted((head.id2label or {}).items())]
        if len(self._outputs) > 1 and self.shape != "classes":
            refuse_outputs(len(self._outputs), self.shape)
        if len(self._outputs) > 1 and not self.model.labels:
            self.model.name_outputs(self._outputs)

    def request(self, inputs: Sequence[Input]) -> dict[str, Any]:
        # Raw, since it puts even a multi-label head through a softmax.
        return {"inputs": [[*self.named_texts(x).values()] for x in inputs], "raw_scores": True}

    def read(self, reply: Any) -> list[Any]:
        return [
            self._row({x.label: x.score for x in row}) for row in _SCORES.validate_python(reply)
        ]

    def _row(self, logits: dict[str, float]) -> Any:
        """They come sorted by score."""
        names = self._outputs or sorted(logits, key=lambda name: (name[:6], len(name), name))
        if not logits or logits.keys() != set(names):
            raise ValueError("A label is missing.")
        scores = [logits[name] for name in names]
        if len(scores) == 1:
            return self._lone(scores[0])
        if self.shape != "classes":
            refuse_outputs(len(scores), self.shape)
        if not self._outputs:
            self._take_names(names)
        found = expit(scores) if self.model.multi_label else softmax(scores)
        is_named = sorted(self.model.labels) == sorted(names)
        return dict(zip(names, found.tolist(), strict=True)) if is_named else found.tolist()

    def _lone(self, logit: float) -> float:
        """A score, or else the probability of the second label."""
        model = self.model
        is_score = model.labels == NUMBER_LABELS or are_scores([logit], model.expected)
        return logit if is_score else float(expit(logit))

    def _take_names(self, names: Sequence[str]) -> None:
        is_renamed = self.model.labels and sorted(self.model.labels) != sorted(names)
        if is_renamed and not all(name.startswith("LABEL_") for name in names):
            raise InputError(
                "The server has no /info to give the order of its labels, so --classes cannot "
                "rename them. Leave it out, and use --label-map."
            )
        if not self.model.labels:
            self.model.name_outputs(names)


class TeiReranker(Tei):
    """A request has one query, which is each row's first text."""

    paths = ("/rerank",)

    def check(self) -> None:
        if len(self.slots) < 2:
            raise InputError(
                "A reranker takes a query and a text. Name them with --text and --pair."
            )

    def batches(self, inputs: list[Input]) -> list[list[Input]]:
        by_query = defaultdict[str, list[Input]](list)
        for item in inputs:
            by_query[item[0]].append(item)
        return [batch for rows in by_query.values() for batch in Tei.batches(self, rows)]

    def request(self, inputs: Sequence[Input]) -> dict[str, Any]:
        query, _ = self.named_texts(inputs[0]).values()
        return {"query": query, "texts": [text for _, text in inputs], "raw_scores": True}

    def read(self, reply: Any) -> list[Any]:
        return [self._lone(row.score) for row in in_order(_RANKS.validate_python(reply))]
