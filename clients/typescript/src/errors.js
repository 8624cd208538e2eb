/** A refusal by the gateway. A denial is not one: it is an action with that status. */
export class Problem extends Error {
    status;
    code;
    idempotencyKey;
    name = "Problem";
    constructor(status, 
    /** Stable, and what a program should test. */
    code, detail, 
    /** After a 429 or 503, call again with this key. */
    idempotencyKey) {
        super(detail);
        this.status = status;
        this.code = code;
        this.idempotencyKey = idempotencyKey;
    }
}
/** No attempt got the gateway's answer, so a write may or may not have been made. */
export class Unreachable extends Error {
    idempotencyKey;
    name = "Unreachable";
    constructor(cause, 
    /** Call again with this key to learn which. */
    idempotencyKey) {
        super(`no answer from the gateway: ${String(cause)}`, { cause });
        this.idempotencyKey = idempotencyKey;
    }
}
/** Why a permit or a receipt was not accepted. */
export class VerificationError extends Error {
    code;
    name = "VerificationError";
    /** The HTTP status with which a target should answer. */
    status;
    constructor(code, detail, cause) {
        super(detail, { cause });
        this.code = code;
        this.status = code === "unavailable" ? 503 : 401;
    }
}
