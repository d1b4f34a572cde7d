"""CCSProbe against the plain loop, on real hidden states. See docs/performance.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from cuetrace import CCSProbe, Data
from cuetrace.core.digest import rng_for
from cuetrace.core.settings import AuditOptions
from cuetrace.data.contrast import NLI, contrast_pair
from cuetrace.data.reading import read_examples
from cuetrace.measures.splits import balanced_sample
from cuetrace.models.internals.states import StateReader
from cuetrace.models.model import open_target

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
FITTING, TESTING = 1000, 300
LAYERS = (4, 5, 6)


def contrast_states(data: Path, cache: Path) -> dict[str, np.ndarray]:
    if not cache.exists():
        examples = read_examples(
            Data(data / "mnli/dev_matched.tsv", where="gold_label!=neutral"), "eval"
        )
        labels = (np.array(examples.labels) == "entailment").astype(int)
        rng = rng_for("ccs benchmark")
        rows = rng.permutation(balanced_sample(labels, FITTING + TESTING, rng))
        with open_target(MODEL, AuditOptions()) as target:
            reader, fits = StateReader.of_classifier(target.last), target.encoder.fits
            pairs = [contrast_pair(NLI, examples.inputs[row], ("No", "Yes"), fits) for row in rows]
            no, yes = (
                reader.read([(text,) for text in side], "first")
                for side in zip(*pairs, strict=True)
            )
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, yes=yes, no=no, labels=labels[rows])
    return dict(np.load(cache))


def plain_loop(yes: np.ndarray, no: np.ndarray, labels: np.ndarray) -> float:
    """One restart after another, with autograd."""
    sides = [torch.tensor(side - side[:FITTING].mean(axis=0)) for side in (yes, no)]
    fitted = []
    for _ in range(10):
        probe = torch.nn.Sequential(torch.nn.Linear(yes.shape[1], 1), torch.nn.Sigmoid())
        optimizer = torch.optim.AdamW(probe.parameters(), lr=1e-3, weight_decay=0.01)
        for _ in range(1000):
            p, q = (probe(side[:FITTING]) for side in sides)
            loss = (torch.minimum(p, q) ** 2).mean() + ((p + q - 1) ** 2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        fitted.append((loss.item(), probe))
    best = min(fitted, key=lambda pair: pair[0])[1]
    right = (best(sides[0]) > best(sides[1])).flatten().numpy() == labels
    return float((right if right[:FITTING].mean() >= 0.5 else ~right)[FITTING:].mean())


def ours(yes: np.ndarray, no: np.ndarray, labels: np.ndarray) -> float:
    probe = CCSProbe().fit(yes[:FITTING], no[:FITTING], labels[:FITTING])
    return probe.score(yes[FITTING:], no[FITTING:], labels[FITTING:])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ccs", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("--states", type=Path, default=Path("runs/ccs-states.npz"))
    arguments = parser.parse_args()
    states = contrast_states(arguments.data, arguments.states)
    torch.manual_seed(0)
    for fit in (plain_loop, ours):
        start = time.perf_counter()
        scores = [
            fit(*(states[s][:, layer].copy() for s in ("yes", "no")), states["labels"])
            for layer in LAYERS
        ]
        seconds = (time.perf_counter() - start) / len(LAYERS)
        print(f"{fit.__name__}: {seconds:.2f} s a layer, held-out accuracy {np.mean(scores):.3f}")


if __name__ == "__main__":
    main()
