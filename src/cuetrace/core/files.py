"""Writes that happen whole or not at all, into folders that have one writer."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from cuetrace.core.errors import InputError

_PARTIAL = ".partial"
_LOCK = ".cuetrace.lock"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a full disk or a read-only folder as something that the user can mend."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room, allow writing or "
            "choose another --out, then run the same command again; finished work is kept."
        ) from error


def write_atomic(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    with writing_to(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()


def parquet_bytes(table: Any) -> bytes:
    sink = io.BytesIO()
    pq.write_table(table, sink)
    return sink.getvalue()


def check_ours(folder: Path, marker: str, kind: str) -> None:
    """Refuse a folder that holds someone else's files. Ours hold the file `marker`."""
    with writing_to(folder):
        if not folder.exists() or (folder / marker).is_file():
            return
        strays = [folder.name] if folder.is_file() else [path.name for path in folder.iterdir()]
        if any(name != _LOCK and not name.endswith(_PARTIAL) for name in strays):
            raise InputError(
                f"{folder} already exists and is not a cuetrace {kind}. Choose a new or empty "
                "folder for --out."
            )


@contextmanager
def claim_folder(folder: Path, marker: str, kind: str) -> Iterator[None]:
    """Be the folder's only writer. The lock dies with its process, so a kill leaves none."""
    check_ours(folder, marker, kind)
    lock = FileLock(folder / _LOCK)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another cuetrace process is writing to {folder}. Wait for it to finish, or "
                "choose another --out."
            ) from None
    try:
        for leftover in folder.rglob(f".*{_PARTIAL}"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def require_shared(folder: Path) -> None:
    """On a cluster, a folder that the first machine made is missing where storage is not shared."""
    if not (folder / _LOCK).exists():
        raise InputError(
            f"This worker cannot see {folder}. Put --out, the data and the checkpoints on storage "
            "that every node mounts at the same path."
        )
