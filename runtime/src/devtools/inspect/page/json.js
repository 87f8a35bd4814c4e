// JSON in which no integer is rounded.

/** Integers that a double would round become BigInts, in browsers that tell a number's source. */
function parseExactly(text) {
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value;
  return /(^|[:,[])\s*-?\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

const jsonText = (value, indent) =>
  JSON.stringify(value, (_, part) => (typeof part === "bigint" ? JSON.rawJSON(`${part}`) : part), indent);

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
