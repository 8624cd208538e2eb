import json
import math
import threading
import time
from typing import Any

from . import _http
from ._errors import VerificationError

_FETCH_EVERY = 1.0
_MAX_AGE = 60.0
_MAX_STALE = 24 * 3600.0


def _by_id(jwks: dict[str, Any]) -> dict[str, dict[str, Any]]:
    try:
        return {key["kid"]: key for key in jwks["keys"]}
    except (KeyError, TypeError) as error:
        raise ValueError('not a JWKS: expected {"keys": [...]}') from error


class Keys:
    """A gateway's public keys, from a saved copy of its JWKS or from `Keys.remote`. Threads may share them."""

    def __init__(self, jwks: dict[str, Any]) -> None:
        self._keys = _by_id(jwks)
        self._url = ""
        self._lock = threading.Lock()
        # When the last fetch that ended, and the last that succeeded, began.
        self._tried = self._fetched = -math.inf
        self._error: Exception | None = None

    @classmethod
    def remote(cls, url: str) -> "Keys":
        """Follows the JWKS at `url`. A new key is fetched when first seen, and a revocation is noticed within a minute."""
        keys = cls({"keys": []})
        keys._url = _http.check_url(url)
        return keys

    def find(self, kid: str) -> dict[str, Any] | None:
        """Returns the JWK with this id. It is unknown only after a fetch that began after this call."""
        asked = time.monotonic()

        def due() -> bool:
            return self._tried <= (asked - _MAX_AGE if kid in self._keys else asked)

        if self._url and due():
            with self._lock:
                if due():
                    self._refresh()
        key = self._keys.get(kid)
        if self._error and (not key or asked - self._fetched > _MAX_STALE):
            raise VerificationError("unavailable", "the gateway's keys are out of reach") from self._error
        return key

    def _refresh(self) -> None:
        # Anyone can cause a fetch by naming an unknown key, so fetches are spaced.
        time.sleep(max(0, self._tried + _FETCH_EVERY - time.monotonic()))
        began = time.monotonic()
        try:
            reply = _http.send(self._url, {}, None, timeout=5)
            if reply.status != 200:
                raise ValueError(f"status {reply.status}")
            self._keys, self._fetched, self._error = _by_id(json.loads(reply.body)), began, None
        except _http.FAILURES as error:
            self._error = error
        self._tried = began
