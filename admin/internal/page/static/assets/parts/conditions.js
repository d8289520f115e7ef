// Helps to write conditions, in the language of the command line.

import { isComposite, relatedFields } from "../lib/schema.js";

const ordered = (field) => !field.list && !["bool", "struct", "map"].includes(field.kind);
const isString = (field) => field.kind === "string";

const operators = [
  { sign: "=", detail: "has the element", suits: (field) => field.list },
  { sign: "=", detail: "equals", suits: (field) => !field.list },
  { sign: "!=", detail: "does not equal", suits: (field) => !field.list },
  { sign: "^=", detail: "begins with", suits: isString },
  { sign: " match ", detail: "has all of these words", suits: isString },
  { sign: ">", detail: "is above, or after", suits: ordered },
  { sign: ">=", detail: "is at least", suits: ordered },
  { sign: "<", detail: "is below, or before", suits: ordered },
  { sign: "<=", detail: "is at most", suits: ordered },
  { sign: " in ", detail: "is one of a,b,c", suits: ordered },
  { sign: "=true", detail: "is true", suits: (field) => field.kind === "bool", complete: true },
  { sign: "=false", detail: "is false", suits: (field) => field.kind === "bool", complete: true },
  { sign: "=null", detail: "is nil", suits: (field) => field.nullable, complete: true },
  { sign: "!=null", detail: "is not nil", suits: (field) => field.nullable, complete: true },
];

/** Returns the ways to go on from what is typed: { label, detail, text, complete }. A complete one is a whole condition. */
export function completions(schema, entity, typed) {
  const fields = reachableFields(schema, entity.fields, typed);
  const field = fields.find(({ name }) => name === typed.trim());
  const part = typed.trim().toLowerCase();
  const named = [...fields.filter((other) => other !== field).map(fieldOption), ...entity.referrers.flatMap(referrerOptions)];
  return [
    ...(field ? operatorOptions(field) : []),
    ...named.filter((option) => option.text.toLowerCase().includes(part)),
    ...timeExamples(fields, typed),
  ];
}

/** Returns the condition that holds where the field has a cell's value, or null if the cell cannot say. */
export function equalTo(field, { text, cut }) {
  if (text === null) return `${field.name}=null`;
  if (cut || isComposite(field)) return null;
  return `${field.name}=${isString(field) ? JSON.stringify(text) : text}`;
}

/** Adds the fields behind each reference that the typed path has reached. */
function reachableFields(schema, fields, typed) {
  const entered = fields.filter((field) => typed.startsWith(field.name));
  return [...fields, ...entered.flatMap((field) => reachableFields(schema, relatedFields(schema, field), typed))];
}

function fieldOption(field) {
  const detail = [field.ref ? `→ ${field.ref}` : field.type, field.indexed && "indexed"].filter(Boolean).join(" · ");
  return { label: field.name, text: field.name, detail };
}

function operatorOptions(field) {
  return operators
    .filter(({ suits }) => suits(field))
    .map(({ sign, detail, complete }) => ({ label: field.name + sign, text: field.name + sign, detail, complete }));
}

function referrerOptions({ from, field }) {
  return [
    { text: `has ${from}.${field}`, detail: `some record of ${from} refers to it` },
    { text: `has no ${from}.${field}`, detail: `no record of ${from} refers to it` },
  ].map((option) => ({ ...option, label: option.text, complete: true }));
}

function timeExamples(fields, typed) {
  const [, name] = typed.match(/^(.+?)[!<>=]+$/) ?? [];
  if (!fields.some((field) => field.name === name && field.kind === "time")) return [];
  const text = `${typed}${new Date().toISOString().slice(0, 10)}T00:00:00Z`;
  return [{ label: text, text, detail: "a time, with its offset" }];
}
