import json
import unittest
from pathlib import Path
from unittest import mock

import jwt

from proviso import Keys, MemoryStore, PermitVerifier, Signer, VerificationError, verify_receipt

FILE = json.loads((Path(__file__).parents[3] / "testdata/vectors.json").read_bytes())
KEYS = Keys(FILE["jwks"])


def request(case):
    return case["request"] | {"body": case["request"]["body"].encode()}


def verifier(store):
    return PermitVerifier(gateway=FILE["gateway"], upstream=FILE["upstream"], keys=KEYS, store=store)


@mock.patch("time.time", lambda: FILE["now"])
class Vectors(unittest.TestCase):
    def judge(self, case, check):
        with self.subTest(case["name"]):
            try:
                check()
            except VerificationError as error:
                self.assertEqual((error.code, error.status), (case.get("error"), 401))
            else:
                self.assertIsNone(case.get("error"))

    def test_permits(self):
        for case in FILE["permits"]:
            v = verifier(MemoryStore())
            if after := case.get("after"):
                v.verify(after["token"], **request(after))
            self.judge(case, lambda: self.assertEqual(v.verify(case["token"], **request(case)).retry, case.get("retry", False)))

    def test_receipts(self):
        for case in FILE["receipts"]:
            self.judge(case, lambda: self.assertEqual(verify_receipt(case["token"], keys=KEYS, gateway=FILE["gateway"]).log_index, 41))

    def test_proofs(self):
        cases = {case["name"]: case for case in FILE["proofs"]}
        for name in ("EdDSA", "ES256", "no body, and a query", "for a user"):
            header = jwt.get_unverified_header(cases[name]["token"])
            key = jwt.PyJWK(next(key for key in FILE["agent_keys"] if key["kid"] == header["kid"])).key
            proof = Signer(key).prove(agent=FILE["agent"], audience=FILE["gateway"], **request(cases[name]))
            ours, theirs = (json.loads(jwt.PyJWS().decode(t, key.public_key(), [header["alg"]])) for t in (proof, cases[name]["token"]))
            self.assertEqual(jwt.get_unverified_header(proof), header)
            self.assertEqual(ours | {"jti": ""}, theirs | {"jti": ""})

    def test_a_store_that_fails_is_a_503(self):
        with self.assertRaises(VerificationError) as caught:
            verifier(MemoryStore(0)).verify(FILE["permits"][0]["token"], **request(FILE["permits"][0]))
        self.assertEqual(caught.exception.status, 503)
