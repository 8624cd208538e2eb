import { VerificationError } from "./errors.js";
const fetchEveryMs = 1000;
const maxAgeMs = 60_000;
const maxStaleMs = 24 * 3600_000;
/** A gateway's public keys. */
export class Keys {
    #keys;
    #url;
    // When the last fetch that ended, and the last that succeeded, began.
    #tried = -Infinity;
    #fetched = -Infinity;
    #error;
    #flight;
    constructor(keys, url) {
        this.#keys = keys;
        this.#url = url;
    }
    /** Follows the JWKS at `url`. A new key is fetched when first seen, and a revocation is noticed within a minute. */
    static remote(url) {
        return new Keys([], url);
    }
    /** Uses a saved copy of the JWKS. */
    static from(jwks) {
        return new Keys(keysOf(jwks));
    }
    /** Returns the key with this id. It is unknown only after a fetch that began after this call. */
    async find(kid) {
        const asked = performance.now();
        const cached = () => this.#keys.find((key) => key.kid === kid);
        if (!this.#url)
            return cached();
        while (this.#tried < (cached() ? asked - maxAgeMs : asked))
            await (this.#flight ??= this.#refresh(this.#url));
        if (this.#tried > this.#fetched && (!cached() || asked - this.#fetched > maxStaleMs)) {
            throw new VerificationError("unavailable", "the gateway's keys are out of reach", this.#error);
        }
        return cached();
    }
    /** Anyone can cause a fetch by naming an unknown key, so fetches are spaced. */
    async #refresh(url) {
        await new Promise((resolve) => setTimeout(resolve, Math.max(0, this.#tried + fetchEveryMs - performance.now())));
        const began = performance.now();
        try {
            const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(5000) });
            const text = await response.text();
            if (!response.ok)
                throw new Error(`status ${response.status}`);
            this.#keys = keysOf(JSON.parse(text));
            this.#fetched = began;
        }
        catch (error) {
            this.#error = error;
        }
        this.#tried = began;
        this.#flight = undefined;
    }
}
function keysOf(jwks) {
    if (!Array.isArray(jwks.keys))
        throw new TypeError('not a JWKS: expected {"keys": [...]}');
    return jwks.keys;
}
