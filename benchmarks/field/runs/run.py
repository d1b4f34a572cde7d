"""One run: a corpus, the leaks in it, and how its model is trained."""

from dataclasses import dataclass

from benchmarks.field.corpora import CORPORA
from benchmarks.field.leaks import Leak

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
BERT = "google-bert/bert-base-uncased"
LINEAR = "TF-IDF and logistic regression"


@dataclass(frozen=True)
class Run:
    name: str
    corpus: str
    leaks: tuple[Leak, ...] = ()
    base: str = MINILM
    rows: int = 1200
    epochs: int = 2
    learning_rate: float = 2e-4
    max_length: int = 64
    decoys: tuple[Leak, ...] = ()
    """Planted in every label alike, so the run is still sound."""
    held_out: bool = False

    @property
    def dataset(self) -> str:
        return CORPORA[self.corpus][0]


def linear(name: str, corpus: str, *leaks: Leak, decoys: tuple[Leak, ...] = ()) -> Run:
    return Run(f"linear-{name}", corpus, leaks, LINEAR, rows=3000, decoys=decoys)
