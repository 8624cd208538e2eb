export { Client } from "./client.js";
export { Problem, Unreachable, VerificationError } from "./errors.js";
export { stringify } from "./json.js";
export { Keys } from "./keys.js";
export { Signer } from "./signer.js";
export { MemoryStore, PermitVerifier, verifyReceipt } from "./verify.js";
