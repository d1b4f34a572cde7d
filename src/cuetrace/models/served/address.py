"""Which server is asked, and whether a key in the environment is meant for it."""

import os
import re
from ipaddress import ip_address

from httpx2 import URL, InvalidURL

from cuetrace.core.errors import InputError

KEY, KEY_HOST = "CUETRACE_API_KEY", "CUETRACE_API_HOST"
KEY_ADVICE = (
    f"Put its key in the environment variable {KEY} and, unless it is on this machine, its host "
    f"in {KEY_HOST}."
)

_PROVIDERS = {
    "OPENAI_API_KEY": r"api\.openai\.com",
    "HF_TOKEN": r"router\.huggingface\.co|.+\.endpoints\.huggingface\.cloud",
}
_SECRET_NAME = re.compile(r"key|token|secret|sig|pass|auth|code|cred", re.IGNORECASE)


def parse_url(given: str) -> URL:
    """No message quotes it, since it may hold a secret."""
    try:
        url = URL(given)
    except InvalidURL:
        url = URL()
    if not url.host or not 0 < (url.port or 1) < 2**16:
        raise InputError("The model's URL has no valid host and port. Check its spelling.")
    if url.userinfo or "@" in url.path or any(map(_SECRET_NAME.search, url.params)):
        raise InputError(
            f"The model's URL seems to hold a password or a key, which the report would show. "
            f"Take that out. {KEY_ADVICE}"
        )
    return url.copy_with(fragment=None)


def is_local(url: URL) -> bool:
    try:
        return ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def key_for(url: URL) -> tuple[str, str] | None:
    """The variable whose key is meant for this server, and that key."""
    names = [KEY] if _is_named(url) else []
    if url.scheme == "https" and url.port is None:
        names += [name for name, hosts in _PROVIDERS.items() if re.fullmatch(hosts, url.host)]
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(f"{name} has a space or a character that no key has. Set it anew.")
            return name, key
    return None


def _is_named(url: URL) -> bool:
    """A bare host means HTTPS, so a key crosses a network in the clear only on request."""
    if not (host := os.environ.get(KEY_HOST, "").strip()):
        return is_local(url)
    scheme = url.scheme if is_local(url) else "https"
    try:
        named = URL(host if "://" in host else f"{scheme}://{host}")
    except InvalidURL:
        raise InputError(f"{KEY_HOST} is no host. Give a name, and a port if it has one.") from None
    return (named.scheme, named.host, named.port) == (url.scheme, url.host, url.port)
