// JSON that keeps the digits of large integers, such as the ids of many
// databases. They pass through the built-in codec as marked strings.
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Like `JSON.parse`, but an integer that a number would round becomes a bigint. */
export function parse(text) {
    if (!/\d{16}/.test(text))
        return JSON.parse(text);
    const mark = crypto.randomUUID();
    const marked = text.replace(stringOrNumber, (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token);
    return JSON.parse(marked, (_, value) => typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value);
}
/** Like `JSON.stringify`, but writes bigints, and refuses a number that may have lost digits. */
export function stringify(value) {
    const mark = crypto.randomUUID();
    const text = JSON.stringify(value, (key, item) => {
        if (typeof item === "number" && !(Math.abs(item) <= Number.MAX_SAFE_INTEGER)) {
            throw new RangeError(`${key} is ${item}, which cannot be sent exactly: give a large integer as a bigint`);
        }
        return typeof item === "bigint" ? mark + item : item;
    });
    return text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}
