"""Send texts in batches, several at a time, and find the ones that a server cannot answer."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from cuetrace.core.types import Input
from cuetrace.models.answers import Abstention
from cuetrace.models.served.api import Api
from cuetrace.models.served.client import Client, FaultyError, RejectedError, ServerError

_FAILURES_IN_A_ROW = 16


class Sender:
    def __init__(self, client: Client, api: Api, concurrency: int) -> None:
        self._client, self._api, self._concurrency = client, api, concurrency
        self._failures = 0
        self._sound: Input | None = None
        """An input that the server has answered."""

    def answer(self, inputs: Sequence[Input], answers: dict[Input, Any]) -> None:
        """Add to `answers`, where those that came stay if the server fails for good."""
        self._client.stopping.clear()
        pool = ThreadPoolExecutor(self._concurrency, "cuetrace")
        try:
            batches = self._api.batches([*dict.fromkeys(inputs)])
            futures = [pool.submit(self._send, batch, answers) for batch in batches]
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            self._client.stopping.set()
            pool.shutdown(cancel_futures=True)
        for future in (one for one in futures if one in done):
            future.result()

    def _send(self, batch: list[Input], answers: dict[Input, Any]) -> bool:
        """Whether every text in it was taken. A batch that fails is halved."""
        is_rejected = False
        if len(batch) <= self._api.batch_size:
            try:
                answers.update(zip(batch, self._post(batch), strict=True))
                self._failures, self._sound = 0, batch[0]
                return True
            except (RejectedError, FaultyError) as error:
                is_rejected = isinstance(error, RejectedError)
                if len(batch) == 1:
                    self._check_server(error)
                    answers[batch[0]] = Abstention(
                        "rejected" if is_rejected else "failed", str(error)
                    )
                    return False
        half = (len(batch) + 1) // 2
        taken = [self._send(part, answers) for part in (batch[:half], batch[half:])]
        if is_rejected and all(taken):  # no text was at fault, so the size was
            self._api.batch_size = min(self._api.batch_size, half)
        return all(taken)

    def _post(self, batch: list[Input]) -> list[Any]:
        while True:
            body, read = self._api.request(batch), partial(self._read, batch)
            try:
                return self._client.post(body, read, retry_faults=len(batch) == 1)
            except RejectedError as error:
                if not self._api.gives_way(body, str(error)):
                    raise

    def _read(self, batch: list[Input], reply: Any) -> list[Any]:
        if len(rows := self._api.read(reply)) != len(batch):
            raise ValueError("The reply is short.")
        return rows

    def _check_server(self, error: Exception) -> None:
        """A server that fails on everything has not abstained, so it is tried on a sound text."""
        self._failures += 1
        if self._failures < _FAILURES_IN_A_ROW:
            return
        self._failures = 0
        try:
            if self._sound is not None:
                self._post([self._sound])
                return
        except (RejectedError, FaultyError):
            pass
        raise ServerError(
            f"The server fails on every text, with {error}. Check the URL, --api and "
            "--served-model, and the server's log."
        ) from None
