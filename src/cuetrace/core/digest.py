"""Fingerprints, and random numbers that depend on nothing but their stated purpose."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def digest(*parts: object) -> str:
    """A 128-bit fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def digest_files(paths: Iterable[Path]) -> str:
    """A fingerprint of the files' bytes. Sizes and dates would miss retrained weights."""
    contents = []
    for path in sorted(paths):
        with path.open("rb") as file:
            contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(contents)


def rng_for(*purpose: object) -> np.random.Generator:
    """A generator of its own for each purpose, so that adding one draw never shifts another."""
    return np.random.default_rng(int(digest(*purpose), 16))
