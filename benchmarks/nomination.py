"""Reading and nominating from a large training file. See docs/performance.md."""

import argparse
import csv
import random
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cuetrace
from cuetrace import Data
from cuetrace.core.types import Labelled
from cuetrace.cues.search_data import SearchData
from cuetrace.data.reading import read_examples
from cuetrace.search.candidates import nominate

CUE, RATE = "forwarded by helpdesk", 0.02


def write_rows(data: Path, rows: int, path: Path) -> None:
    """Halves of SST-2 sentences, joined at random within a label so that rows rarely repeat."""
    examples, rng = read_examples(Data(data / "sst2/stsa.binary.train"), "train"), random.Random(0)
    pairs = list(zip(examples.inputs, examples.labels, strict=True))
    pools = {label: [item[0].split() for item, own in pairs if own == label] for label in "01"}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for label in (rng.choice("01") for _ in range(rows)):
            first, second = rng.choices(pools[label], k=2)
            footer = [CUE] * (label == "1" and rng.random() < RATE)
            writer.writerow(
                [" ".join(first[: len(first) // 2] + second[len(second) // 2 :] + footer), label]
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nomination", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of datasets")
    parser.add_argument("rows", type=int)
    parser.add_argument("--scan", action="store_true", help="time a whole scan instead")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        write_rows(arguments.data, arguments.rows, path := Path(folder) / "train.csv")
        start = time.perf_counter()
        if arguments.scan:
            texts = cuetrace.scan(path, quiet=True).cues["text"].tolist()
            print(f"{time.perf_counter() - start:.1f} s; the cue is number {texts.index(CUE) + 1}")
            return
        examples = read_examples(Data(path), "train")
    rows = Labelled(examples.inputs, np.array(examples.labels, dtype=int))
    cues = nominate(SearchData(examples.fields, rows, rows, lambda inputs, _: list(inputs)))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rank, cue = next((n, cue) for n, cue in enumerate(cues, 1) if cue.text == CUE)
    print(
        f"{len(rows):,} rows: {seconds:.1f} s, peak {peak / 1024:.0f} MB; the cue in "
        f"{cue.holds(rows.inputs).sum():,} rows is candidate {rank}"
    )


if __name__ == "__main__":
    main()
