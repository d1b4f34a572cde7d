"""Run jobs one after another here, or side by side as Ray tasks."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cuetrace.core.errors import InputError, first_line, needs_extra
from cuetrace.core.progress import Reporter
from cuetrace.core.settings import AuditOptions

_RETRIES = 3
# Even with its dashboard and statistics off, Ray asks cloud metadata servers where it is running.
# Its own services get a proxy that nothing can listen at, and tasks get the user's settings back.
_NO_WAY_OUT = {"http_proxy": "http://127.0.0.1:0", "no_proxy": "127.0.0.1,localhost"}


@dataclass(frozen=True)
class Cluster:
    address: str
    """`local` starts one on this machine."""
    cpus: float = 1
    gpus: float | None = None
    """For each task. By default one if the cluster has any, or has no workers to tell by."""

    @classmethod
    def asked(cls, options: AuditOptions) -> "Cluster | None":
        address, cpus, gpus = options.ray, options.ray_cpus, options.ray_gpus
        if address is None:
            if cpus is not None or gpus is not None:
                raise InputError("--ray-cpus and --ray-gpus need --ray local or --ray ADDRESS.")
            return None
        if (cpus is not None and cpus <= 0) or (gpus is not None and gpus < 0):
            raise InputError("--ray-cpus must be above 0, and --ray-gpus 0 or more.")
        if gpus is None and options.device not in (None, "auto"):
            gpus = float(str(options.device).startswith("cuda"))
        return cls(address, cpus or 1, gpus)


Runner = Callable[[Sequence[Callable[[], object]]], Iterator[tuple[int, str | None]]]
"""Runs jobs. As each ends, it gives its index, and what went wrong or None."""


@contextmanager
def runner(cluster: Cluster | None) -> Iterator[Runner]:
    if cluster is None:
        yield lambda jobs: enumerate(map(_attempt, jobs))
        return
    if cluster.address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # listen on loopback
    with needs_extra("ray", "--ray"):
        import ray
    ours = not ray.is_initialized()
    if ours:
        _connect(ray, cluster.address)
    try:
        task = ray.remote(_attempt).options(**_resources(ray, cluster), max_retries=_RETRIES)
        yield lambda jobs: _as_completed(ray, [task.remote(job) for job in jobs])
    finally:
        if ours:
            ray.shutdown()


def _attempt(job: Callable[[], object]) -> str | None:
    try:
        job()
    except InputError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {first_line(error)}."
    return None


def _connect(ray: Any, address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {}
    before = {name: os.environ.get(name) for name in _NO_WAY_OUT}
    if address == "local":
        own = {name: os.getenv(name, os.getenv(name.upper(), "")) for name in _NO_WAY_OUT}
        options = {"include_dashboard": False, "runtime_env": {"env_vars": own}}
        os.environ.update(_NO_WAY_OUT)
    try:
        ray.init(address, log_to_driver=False, logging_level="ERROR", **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach Ray at {address!r}: {first_line(error)}. Check the address, or pass "
            "--ray local."
        ) from error
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def _resources(ray: Any, cluster: Cluster) -> dict[str, float]:
    """Ray would wait for ever for a node that can hold the task."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = _usual_gpus(nodes, cluster) if cluster.gpus is None else cluster.gpus
    fits = any(node.get("CPU", 0) >= cluster.cpus and node.get("GPU", 0) >= gpus for node in nodes)
    if cluster.address == "local" and not fits:  # a real cluster may add nodes on demand
        raise InputError(
            f"This machine does not have {cluster.cpus:g} CPUs and {gpus:g} GPUs for one task. "
            "Lower --ray-cpus or --ray-gpus."
        )
    return {"num_cpus": cluster.cpus, "num_gpus": gpus}


def _usual_gpus(nodes: Sequence[dict[str, float]], cluster: Cluster) -> float:
    """A cluster that scales on demand starts a node with GPUs only for a task that asks."""
    has_gpus = any(node.get("GPU") for node in nodes)
    if has_gpus or cluster.address == "local":
        return float(has_gpus)
    if any(node.get("CPU") for node in nodes):
        Reporter().say("No running node has a GPU, so tasks ask for none. --ray-gpus 1 asks.")
        return 0.0
    Reporter().say(
        "No worker is running, so each task asks for a GPU. If the cluster has none to start, "
        "stop this and pass --ray-gpus 0."
    )
    return 1.0


def _as_completed(ray: Any, tasks: list[Any]) -> Iterator[tuple[int, str | None]]:
    waiting = {task: index for index, task in enumerate(tasks)}
    while waiting:
        (done,), _ = ray.wait(list(waiting))
        try:
            yield waiting[done], ray.get(done)
        except ray.exceptions.RayError as error:
            yield waiting[done], f"Ray gave up on it: {first_line(error)}."
        del waiting[done]
