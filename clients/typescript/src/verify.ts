import { compactVerify, decodeProtectedHeader, type ProtectedHeaderParameters } from "jose";
import { VerificationError } from "./errors.js";
import { parse } from "./json.js";
import type { Keys } from "./keys.js";
import { hash } from "./signer.js";
import type { Permit, Receipt, Write } from "./types.js";

const maxTokenLength = 16 * 1024;
/** Seconds that the gateway's clock may run ahead. Expiry gets no such grace. */
const maxSkew = 60;

function demand(condition: unknown, code: string, detail: string): asserts condition {
  if (!condition) throw new VerificationError(code, detail);
}

/** Checks a token's type, signature and gateway. Returns its claims and when its key ends. */
async function open<T extends Write>(token: string, typ: string, keys: Keys, gateway: string): Promise<[T, number]> {
  demand(token.length <= maxTokenLength, "malformed", `the token is longer than ${maxTokenLength} bytes`);
  const header = orMalformed<ProtectedHeaderParameters>(() => decodeProtectedHeader(token));
  demand(header.alg === "EdDSA" || header.alg === "ES256", "malformed", "the algorithm must be EdDSA or ES256");
  demand(header.typ === typ && header.kid, "malformed", `the token must be a ${typ} that names its key`);
  const key = await keys.find(header.kid);
  demand(key, "unknown_key", "the signing key is not one of the gateway's");
  const { payload } = await compactVerify(token, key, { algorithms: [key.alg ?? ""] }).catch((cause: unknown) => {
    throw new VerificationError("bad_signature", "the signature does not verify", cause);
  });
  const claims = orMalformed(() => parse(new TextDecoder().decode(payload)) as T | null);
  demand(claims?.jti && Number.isInteger(claims.iat), "malformed", 'the token needs "jti" and "iat"');
  demand(claims.iss === gateway, "wrong_gateway", "the token is from another gateway");
  return [claims, key.exp ?? Infinity];
}

function orMalformed<T>(decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    throw new VerificationError("malformed", "the token is not a compact JWS", cause);
  }
}

/** Returns a receipt's claims, or throws a `VerificationError`. A receipt never expires, and outlives its key. */
export async function verifyReceipt(token: string, { keys, gateway }: { keys: Keys; gateway: string }): Promise<Receipt> {
  const [claims, keyEnds] = await open<Receipt>(token, "proviso-receipt+jwt", keys, gateway);
  demand(claims.outcome, "malformed", 'a receipt needs "outcome"');
  demand(claims.iat <= keyEnds, "ended_key", "the receipt is dated after its key was revoked or expired");
  return claims;
}

/** Remembers the permits and actions that a target has let through. Replicas must share one. */
export interface Store {
  /**
   * Atomically stores `value` until a Unix time, unless `key` is taken: then it returns the earlier value.
   * In Redis it is `SET key value NX GET EXAT until`.
   */
  claim(key: string, value: string, until: number): Promise<string | null | undefined>;
}

/** A store for one process. It forgets at a restart, and when full it refuses new permits. */
export class MemoryStore implements Store {
  readonly #entries = new Map<string, { value: string; until: number }>();
  #swept = 0;

  constructor(private readonly maxEntries: number = 1_000_000) {}

  async claim(key: string, value: string, until: number): Promise<string | undefined> {
    const now = Date.now() / 1000;
    if (now - this.#swept > 60) {
      for (const [old, entry] of this.#entries) if (entry.until < now) this.#entries.delete(old);
      this.#swept = now;
    }
    const earlier = this.#entries.get(key);
    if (earlier) return earlier.value;
    if (this.#entries.size >= this.maxEntries) throw new Error(`the store is full at ${this.maxEntries} entries`);
    this.#entries.set(key, { value, until });
    return undefined;
  }
}

export interface PermitOptions {
  /** The gateway's `name`, and this target's name under `upstreams`. */
  gateway: string;
  upstream: string;
  keys: Keys;
  store: Store;
  /** How long an action is remembered, so that its retry is known as one. Default: a day. */
  retryWindowSeconds?: number;
}

/** A request as it arrived: the path with its query, still escaped, and the body's own bytes. */
export interface PermitRequest {
  method: string;
  path: string;
  body: string | Uint8Array;
}

/** Checks the permits of one target. */
export class PermitVerifier {
  constructor(private readonly options: PermitOptions) {
    if (!options.gateway || !options.upstream || !options.keys || !options.store) {
      throw new TypeError("a verifier needs gateway, upstream, keys and store");
    }
  }

  /** Checks and spends the `Proviso-Permit` header of a request, or throws a `VerificationError`. */
  async verify(token: string | null | undefined, { method, path, body }: PermitRequest): Promise<Permit> {
    const { gateway, upstream, keys, retryWindowSeconds = 86_400 } = this.options;
    demand(token, "missing", "the request has no Proviso-Permit header: send it through the gateway");
    const [claims, keyEnds] = await open<Permit>(token, "proviso-permit+jwt", keys, gateway);
    demand(Number.isInteger(claims.exp), "malformed", 'a permit needs "exp"');
    demand(claims.aud === upstream, "wrong_upstream", "the permit is for another upstream");
    demand(claims.htm === method, "wrong_method", `the permit is for the method ${claims.htm}`);
    demand(claims.htp === path, "wrong_path", `the permit is for the path ${claims.htp}`);
    demand(claims.bdh === (await hash(body)), "wrong_body", "the body is not the one that the gateway permitted");
    const now = Date.now() / 1000;
    demand(now < keyEnds, "ended_key", "the signing key was revoked or has expired");
    demand(now < claims.exp, "expired", "the permit has expired");
    demand(claims.iat <= now + maxSkew, "not_yet_valid", "the permit is dated in the future: check the clocks");

    // A permit is known by its claims, not its text: anyone can turn an ECDSA signature into another valid one.
    const request = await hash(`${method} ${claims.bdh} ${path}`);
    const used = await this.#claim(`${claims.jti}/${claims.iat}/${claims.nonce ?? ""}`, request, claims.exp + maxSkew);
    demand(!used, "reused", "the permit was already used");
    const earlier = await this.#claim(claims.jti, request, claims.exp + retryWindowSeconds);
    demand(!earlier || earlier === request, "reused", "the action was already used for another request");
    return { ...claims, retry: Boolean(earlier) };
  }

  async #claim(key: string, value: string, until: number): Promise<string | null | undefined> {
    try {
      return await this.options.store.claim(key, value, until);
    } catch (cause) {
      throw new VerificationError("unavailable", "the record of used permits is out of reach", cause);
    }
  }
}
