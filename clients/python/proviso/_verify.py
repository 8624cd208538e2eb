import dataclasses
import json
import math
import threading
import time
from typing import Protocol, TypeVar

import jwt

from ._errors import VerificationError
from ._keys import Keys
from ._signer import digest
from ._types import Permit, Receipt, build

_MAX_TOKEN = 16 << 10
# Seconds that the gateway's clock may run ahead. Expiry gets no such grace.
_MAX_SKEW = 60

_Claims = TypeVar("_Claims", Permit, Receipt)


def _demand(condition: object, code: str, detail: str) -> None:
    if not condition:
        raise VerificationError(code, detail)


def _open(kind: type[_Claims], token: str, typ: str, keys: Keys, gateway: str) -> tuple[_Claims, float]:
    """Checks a token's type, signature and gateway. Returns its claims and when its key ends."""
    _demand(len(token) <= _MAX_TOKEN, "malformed", f"the token is longer than {_MAX_TOKEN} bytes")
    try:
        header = jwt.get_unverified_header(token)
    except (jwt.PyJWTError, ValueError, RecursionError) as error:
        raise VerificationError("malformed", "the token is not a compact JWS") from error
    _demand(header.get("alg") in ("EdDSA", "ES256"), "malformed", "the algorithm must be EdDSA or ES256")
    _demand(header.get("typ") == typ and header.get("kid"), "malformed", f"the token must be a {typ} that names its key")
    key = keys.find(header["kid"])
    if not key:
        raise VerificationError("unknown_key", "the signing key is not one of the gateway's")
    try:
        claims = build(kind, json.loads(jwt.PyJWS().decode(token, jwt.PyJWK(key).key, [key["alg"]])))
    except jwt.PyJWTError as error:
        raise VerificationError("bad_signature", "the signature does not verify") from error
    except (TypeError, ValueError) as error:
        raise VerificationError("malformed", f"the token lacks claims that a {typ} needs") from error
    _demand(claims.jti and isinstance(claims.iat, int), "malformed", 'the token needs "jti" and "iat"')
    _demand(claims.iss == gateway, "wrong_gateway", "the token is from another gateway")
    return claims, key.get("exp", math.inf)


def verify_receipt(token: str, *, keys: Keys, gateway: str) -> Receipt:
    """Returns a receipt's claims, or raises VerificationError. A receipt never expires, and outlives its key."""
    receipt, key_ends = _open(Receipt, token, "proviso-receipt+jwt", keys, gateway)
    _demand(receipt.iat <= key_ends, "ended_key", "the receipt is dated after its key was revoked or expired")
    return receipt


class Store(Protocol):
    """Remembers the permits and actions that a target has let through. Replicas must share one."""

    def claim(self, key: str, value: str, until: int) -> str | None:
        """Atomically stores `value` until a Unix time, unless `key` is taken: then it returns the earlier value.

        In Redis it is `SET key value NX GET EXAT until`.
        """


class MemoryStore:
    """A store for one process. It forgets at a restart, and when full it refuses new permits."""

    def __init__(self, max_entries: int = 1_000_000) -> None:
        self._max_entries = max_entries
        self._entries: dict[str, tuple[str, int]] = {}
        self._swept = 0.0
        self._lock = threading.Lock()

    def claim(self, key: str, value: str, until: int) -> str | None:
        with self._lock:
            if (now := time.time()) - self._swept > 60:
                self._entries = {old: entry for old, entry in self._entries.items() if entry[1] >= now}
                self._swept = now
            if key in self._entries:
                return self._entries[key][0]
            if len(self._entries) >= self._max_entries:
                raise RuntimeError(f"the store is full at {self._max_entries} entries")
            self._entries[key] = (value, until)
            return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class PermitVerifier:
    """Checks the permits of one target.

    `gateway` is the gateway's `name`, and `upstream` is this target's name under `upstreams`.
    An action is remembered for `retry_window` seconds, so that its retry is known as one.
    """

    gateway: str
    upstream: str
    keys: Keys
    store: Store
    retry_window: int = 86_400

    def verify(self, token: str | None, *, method: str, path: str, body: bytes) -> Permit:
        """Checks and spends the Proviso-Permit header of a request, or raises VerificationError.

        Give the request as it arrived: the path with its query, still escaped, and the body's own bytes.
        """
        if not token:
            raise VerificationError("missing", "the request has no Proviso-Permit header: send it through the gateway")
        permit, key_ends = _open(Permit, token, "proviso-permit+jwt", self.keys, self.gateway)
        _demand(isinstance(permit.exp, int), "malformed", 'a permit needs "exp"')
        _demand(permit.aud == self.upstream, "wrong_upstream", "the permit is for another upstream")
        _demand(permit.htm == method, "wrong_method", f"the permit is for the method {permit.htm}")
        _demand(permit.htp == path, "wrong_path", f"the permit is for the path {permit.htp}")
        _demand(permit.bdh == digest(body), "wrong_body", "the body is not the one that the gateway permitted")
        now = time.time()
        _demand(now < key_ends, "ended_key", "the signing key was revoked or has expired")
        _demand(now < permit.exp, "expired", "the permit has expired")
        _demand(permit.iat <= now + _MAX_SKEW, "not_yet_valid", "the permit is dated in the future: check the clocks")

        # A permit is known by its claims, not its text: anyone can turn an ECDSA signature into another valid one.
        request = digest(f"{method} {permit.bdh} {path}".encode())
        used = self._claim(f"{permit.jti}/{permit.iat}/{permit.nonce}", request, permit.exp + _MAX_SKEW)
        _demand(not used, "reused", "the permit was already used")
        earlier = self._claim(permit.jti, request, permit.exp + self.retry_window)
        _demand(not earlier or earlier == request, "reused", "the action was already used for another request")
        return dataclasses.replace(permit, retry=bool(earlier))

    def _claim(self, key: str, value: str, until: int) -> str | None:
        try:
            return self.store.claim(key, value, until)
        except Exception as error:
            raise VerificationError("unavailable", "the record of used permits is out of reach") from error
