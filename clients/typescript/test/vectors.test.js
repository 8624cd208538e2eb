import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { compactVerify, decodeJwt, decodeProtectedHeader } from "jose";
import { Keys, MemoryStore, PermitVerifier, Signer, verifyReceipt } from "proviso-client";

const file = JSON.parse(readFileSync(new URL("../../../testdata/vectors.json", import.meta.url)));
const settings = { gateway: file.gateway, upstream: file.upstream, keys: Keys.from(file.jwks) };
const freeze = (t) => t.mock.timers.enable({ apis: ["Date"], now: file.now * 1000 });

for (const c of file.permits) {
  test(`permit: ${c.name}`, async (t) => {
    freeze(t);
    const verifier = new PermitVerifier({ ...settings, store: new MemoryStore() });
    if (c.after) await verifier.verify(c.after.token, c.after.request);
    const checked = verifier.verify(c.token, c.request);
    if (c.error) await assert.rejects(checked, { code: c.error, status: 401 });
    else assert.equal((await checked).retry, c.retry ?? false);
  });
}

for (const c of file.receipts) {
  test(`receipt: ${c.name}`, async () => {
    const checked = verifyReceipt(c.token, settings);
    if (c.error) await assert.rejects(checked, { code: c.error });
    else assert.equal((await checked).log_index, 41);
  });
}

for (const c of file.proofs.filter((c) => ["EdDSA", "ES256", "no body, and a query", "for a user"].includes(c.name))) {
  test(`proof: ${c.name}`, async (t) => {
    freeze(t);
    const header = decodeProtectedHeader(c.token);
    const jwk = file.agent_keys.find((key) => key.kid === header.kid);
    const signer = await Signer.load(jwk);
    const proof = await signer.prove({ ...c.request, userToken: c.request.user_token, agent: file.agent, audience: file.gateway });
    const { d, ...publicKey } = jwk;
    assert.deepEqual((await compactVerify(proof, publicKey)).protectedHeader, header);
    assert.deepEqual({ ...decodeJwt(proof), jti: "" }, { ...decodeJwt(c.token), jti: "" });
  });
}

test("a store that fails is a 503", async (t) => {
  freeze(t);
  const verifier = new PermitVerifier({ ...settings, store: new MemoryStore(0) });
  await assert.rejects(verifier.verify(file.permits[0].token, file.permits[0].request), { status: 503 });
});
