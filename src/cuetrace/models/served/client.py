"""One request to a server, tried again for as long as waiting may help."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from threading import Event
from typing import Any, TypeVar

import httpx2
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from cuetrace.core.errors import InputError, first_line, shorten
from cuetrace.core.version import __version__
from cuetrace.models.served.address import KEY, KEY_ADVICE, KEY_HOST, is_local, key_for

Result = TypeVar("Result")

WAIT = wait_exponential(0.5, max=30) + wait_random(0, 0.5)
TIMEOUT = httpx2.Timeout(120, connect=10)

_BUSY_ATTEMPTS, _FAULTY_ATTEMPTS = 10, 6
_PATIENCE = 600
"""The seconds that one request may take, with all its attempts."""
_BUSY = (408, 409, 425, 429, 502, 503, 504, 529)
_REJECTED = (400, 413, 422)


class ServerError(InputError):
    """No other text would fare better, so the audit stops."""


class BusyError(ServerError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _NotFoundError(ServerError):
    pass


class RejectedError(Exception):
    """The server will not take these texts, and might take others."""


class FaultyError(Exception):
    """The server failed on these texts, by chance or for good."""


class Client:
    """Threads share it. It follows no redirect, so texts and key go to the one server alone."""

    def __init__(self, url: httpx2.URL, connections: int) -> None:
        self.url, self.stopping = url, Event()
        self._key_name, self._key = key_for(url) or ("", "")
        headers = {"User-Agent": f"cuetrace/{__version__}"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        self._http = httpx2.Client(
            headers=headers,
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=connections),
            follow_redirects=False,
            # A proxy could not reach this machine, and would see the key.
            mounts={f"all://{url.netloc.decode()}": None} if is_local(url) else None,
        )
        self._was_reached, self._paused_until = False, 0.0

    def close(self) -> None:
        self._http.close()

    def get(self, url: httpx2.URL) -> Any:
        """None if the server has no such page."""
        with suppress(_NotFoundError, RejectedError, FaultyError):
            return self._retrying(lambda: self._send("GET", url, None), faults=True)
        return None

    def post(self, body: Any, read: Callable[[Any], Result], *, retry_faults: bool) -> Result:
        """`read` raises a ValueError if the reply is not what was asked for."""

        def attempt() -> Result:
            reply = self._send("POST", self.url, body)
            try:
                return read(reply)
            except InputError:
                raise
            except ValueError:
                raise FaultyError(f"the reply {shorten(json.dumps(reply), 160)}") from None

        return self._retrying(attempt, faults=retry_faults)

    def _retrying(self, attempt: Callable[[], Result], *, faults: bool) -> Result:
        def is_hopeless(state: RetryCallState) -> bool:
            is_busy = isinstance(_error(state), BusyError)
            most = _BUSY_ATTEMPTS if is_busy else _FAULTY_ATTEMPTS
            spent = (state.seconds_since_start or 0) + state.upcoming_sleep
            return state.attempt_number >= most or spent > _PATIENCE

        return Retrying(
            retry=retry_if_exception_type((BusyError, FaultyError) if faults else BusyError),
            wait=lambda state: max(WAIT(state), getattr(_error(state), "retry_after", 0)),
            stop=is_hopeless,
            sleep=self._sleep,
            reraise=True,
        )(attempt)

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(max(seconds, 0)):
            raise ServerError("The audit was stopped.")

    def _send(self, method: str, url: httpx2.URL, body: Any) -> Any:
        self._sleep(self._paused_until - time.monotonic())
        # As ASCII, since a text may hold half of a surrogate pair.
        content = None if body is None else json.dumps(body)
        try:
            response = self._http.request(
                method, url, content=content, headers={"Content-Type": "application/json"}
            )
        except httpx2.RequestError as error:
            cause = self._without_key(f"{type(error).__name__}: {first_line(error)}")
            if isinstance(error, httpx2.ConnectError) and not self._was_reached:
                raise ServerError(
                    f"Cannot reach the server ({cause}). Check the URL, and that it is running."
                ) from None
            raise BusyError(
                f"The server keeps failing to answer ({cause}). Lower --concurrency, or wait, and "
                "run the audit again."
            ) from None
        self._was_reached, text = True, self._without_key(response.text)
        if not response.is_success:
            raise self._failure(response, f"HTTP {response.status_code} ({_gist(text)})")
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise FaultyError(f"a reply that is not JSON ({_gist(text)})") from None

    def _failure(self, response: httpx2.Response, said: str) -> Exception:
        status = response.status_code
        if status in _BUSY:
            wait, asked = _retry_after(response.headers), ""
            if wait:
                asked = f", and asks for a wait of {wait:,.0f} seconds"
            if wait <= _PATIENCE:  # the limit is on the key, so every thread waits
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
            remedy = "Lower --concurrency, or wait, and run the audit again."
            return BusyError(f"The server answers {said}{asked}. {remedy}", wait)
        if status == 403 and "logprobs" in said:  # as some hosted models object to that setting
            return RejectedError(said)
        if status in (401, 403):  # their bodies quote parts of the key
            return ServerError(f"The server answers HTTP {status}. {self._key_remedy()}")
        if 300 <= status < 400:
            return ServerError(
                f"The server answers HTTP {status}, a redirect, which is never followed. Give the "
                "URL that it leads to."
            )
        if status in _REJECTED:
            return RejectedError(said)
        if status >= 500 or status == 424:
            return FaultyError(said)
        kind = _NotFoundError if status in (404, 405) else ServerError
        return kind(f"The server answers {said}. Check the URL, --api and --served-model.")

    def _key_remedy(self) -> str:
        if self._key_name:
            return f"It does not take the key in {self._key_name}. Check that key."
        if os.environ.get(KEY):
            return (
                f"{KEY} was not sent, since {KEY_HOST} does not name this server. Set that to the "
                "URL's host and port, and begin it with the URL's scheme if that is not https."
            )
        return KEY_ADVICE

    def _without_key(self, text: str) -> str:
        """A server may quote its request. A stand-in such as "EMPTY" could be part of a label."""
        if self._key and len(self._key) >= 8:
            for spelling in (self._key, self._key.replace("/", r"\/")):
                text = text.replace(spelling, "[key]")
        return text


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _retry_after(headers: httpx2.Headers) -> float:
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0


def _gist(text: str) -> str:
    """The message in an error's body, wherever this server keeps it."""
    said: Any = text
    with suppress(ValueError, RecursionError):
        said = json.loads(text)
    for name in ("error", "detail", "message"):
        said = said.get(name, said) if isinstance(said, dict) else said
    return shorten(" ".join(str(said).split()), 240) or "no message"
