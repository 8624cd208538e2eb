import http.client
import urllib.request
from email.message import Message
from typing import NamedTuple

_MAX_REPLY = 64 << 20

# What a request raises when its answer is lost or garbled.
FAILURES = (OSError, http.client.HTTPException, ValueError)

# With no other handlers, redirects are not followed and no status raises.
_opener = urllib.request.OpenerDirector()
for _handler in (urllib.request.ProxyHandler(), urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
    _opener.add_handler(_handler)


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes


def check_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("the gateway's URL must look like http://127.0.0.1:8700")
    return url


def send(url: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Reply:
    """Sends one GET or, with a body, one POST."""
    with _opener.open(urllib.request.Request(url, body, headers), timeout=timeout) as response:
        return Reply(response.status, response.headers, response.read(_MAX_REPLY))
