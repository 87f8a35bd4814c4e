// What forms need to know of JSON schemas.

import { isObject, jsonText, own } from "./inspector.js";

/** A schema that takes values like this one. */
export function schemaLike(value) {
  if (value === null || value === undefined) return {};
  if (Array.isArray(value)) return { type: "array" };
  return { type: typeof value === "bigint" ? "number" : typeof value };
}

/** Follows references, and leaves out the null of an `Option`. */
export function resolved(schema, root) {
  if (!isObject(schema)) return {};
  const choices = (schema.anyOf ?? schema.oneOf ?? schema.allOf)?.filter((choice) => choice?.type !== "null");
  let inner = choices?.length === 1 ? choices[0] : schema;
  if (inner?.$ref) inner = own(root.$defs ?? root.definitions ?? {}, inner.$ref.split("/").at(-1));
  const merged = { ...inner, description: schema.description };
  const variants = merged.oneOf?.map(
    (choice) => choice.enum ?? (choice.const === undefined ? undefined : [choice.const]),
  );
  if (variants?.every(Boolean)) merged.enum = variants.flat();
  const types = [merged.type ?? []].flat().filter((type) => type !== "null");
  const isNullable = [schema.type, ...(schema.anyOf ?? []).map((choice) => choice?.type)].flat().includes("null");
  return { ...merged, type: types.length === 1 ? types[0] : undefined, isNullable };
}

/** The schema of a state's field. Where `schema` has no type for it, the `example` tells. */
export function fieldSchema(schema, name, example) {
  const given = own(schema.properties ?? {}, name);
  return isObject(given) && Object.keys(given).length > 0 ? given : schemaLike(example);
}

/** The variants of an enum with data, as in `"none", {"card": …}`. */
export function variantsText({ oneOf }) {
  const outline = (choice) => {
    const entry = (key) => `${jsonText(key)}: ${jsonText(choice.properties?.[key]?.const) ?? "…"}`;
    if (choice.required) return `{${choice.required.map(entry).join(", ")}}`;
    return (choice.enum ?? [choice.const]).map((value) => jsonText(value) ?? "…");
  };
  return oneOf.flatMap(outline).join(", ");
}
