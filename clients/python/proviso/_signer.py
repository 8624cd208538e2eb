import base64
import hashlib
import json
import time
import uuid

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key

_WRONG_KEY = "the key must be an Ed25519 or P-256 private key, as unencrypted PEM text or a cryptography key"


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def digest(data: bytes) -> str:
    """The base64url SHA-256 that binds bodies and user tokens."""
    return _encode(hashlib.sha256(data).digest())


class Signer:
    """An agent's key."""

    def __init__(self, key: str | bytes | ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey) -> None:
        key = key.encode() if isinstance(key, str) else key
        try:
            private = load_pem_private_key(key.removeprefix(b"\xef\xbb\xbf"), None) if isinstance(key, bytes) else key
        except (ValueError, TypeError) as error:
            raise ValueError(_WRONG_KEY) from error
        # The JWK is built here since some PyJWT versions drop a coordinate's leading zeros.
        if isinstance(private, ed25519.Ed25519PrivateKey):
            point = private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
            self._algorithm, jwk = "EdDSA", {"crv": "Ed25519", "kty": "OKP", "x": _encode(point)}
        elif isinstance(private, ec.EllipticCurvePrivateKey) and isinstance(private.curve, ec.SECP256R1):
            point = private.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
            self._algorithm, jwk = "ES256", {"crv": "P-256", "kty": "EC", "x": _encode(point[1:33]), "y": _encode(point[33:])}
        else:
            raise ValueError(_WRONG_KEY)
        self._key = private
        self.kid = digest(json.dumps(jwk, separators=(",", ":")).encode())

    def prove(self, *, agent: str, audience: str, method: str, path: str, body: bytes, user_token: str | None = None) -> str:
        """Returns a proof, for `Authorization: Proviso <proof>`. It is good once, for 60 seconds.

        `path` starts at /v1 and includes the query.
        """
        claims = {"iss": agent, "aud": audience, "iat": int(time.time()), "jti": str(uuid.uuid4())}
        claims |= {"htm": method, "htp": path, "bdh": digest(body)}
        if user_token:
            claims["uth"] = digest(user_token.encode())
        return jwt.encode(claims, self._key, self._algorithm, {"kid": self.kid, "typ": "proviso-request+jwt"})
