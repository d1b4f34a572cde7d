"""A model that is given by its URL."""

import re

_START = re.compile(r"https?://", re.IGNORECASE)


def is_url(given: object) -> bool:
    return isinstance(given, str) and _START.match(given) is not None


def has_url(run: object) -> bool:
    return any(map(is_url, run if isinstance(run, list | tuple) else [run]))


def public_url(url: str) -> str:
    """Without the parts that can hold a secret."""
    return re.sub(r"//.*@", "//", re.split(r"[?#]", url)[0])


def model_name(given: str, served_model: str | None) -> str:
    """What an audit folder records as its model. One URL may serve several."""
    return f"{public_url(given)} {served_model or ''}".strip() if is_url(given) else given
