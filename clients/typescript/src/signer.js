import { SignJWT, base64url, calculateJwkThumbprint, exportJWK, importJWK, importPKCS8 } from "jose";
/** The base64url SHA-256 that binds bodies and user tokens. */
export async function hash(data) {
    const bytes = typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data);
    return base64url.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}
/** An agent's key. */
export class Signer {
    kid;
    alg;
    key;
    constructor(kid, alg, key) {
        this.kid = kid;
        this.alg = alg;
        this.key = key;
    }
    /** Loads an Ed25519 or P-256 private key from PKCS#8 PEM text or a JWK. */
    static async load(key) {
        try {
            const jwk = typeof key === "string" ? await fromPEM(key) : key;
            if (!jwk.d)
                throw new TypeError("it is a public key");
            const alg = jwk.crv === "Ed25519" ? "EdDSA" : "ES256";
            return new Signer(await calculateJwkThumbprint(jwk), alg, await importJWK(jwk, alg));
        }
        catch (cause) {
            throw new TypeError("the key must be an Ed25519 or P-256 private key, as PKCS#8 PEM text or a JWK", { cause });
        }
    }
    /** Returns a proof, for `Authorization: Proviso <proof>`. It is good once, for 60 seconds. */
    async prove({ agent, audience, method, path, body, userToken }) {
        return new SignJWT({ htm: method, htp: path, bdh: await hash(body), uth: userToken ? await hash(userToken) : undefined })
            .setProtectedHeader({ alg: this.alg, kid: this.kid, typ: "proviso-request+jwt" })
            .setIssuer(agent)
            .setAudience(audience)
            .setIssuedAt()
            .setJti(crypto.randomUUID())
            .sign(this.key);
    }
}
async function fromPEM(pem) {
    const load = (alg) => importPKCS8(pem.trim(), alg, { extractable: true });
    return exportJWK(await load("EdDSA").catch(() => load("ES256")));
}
