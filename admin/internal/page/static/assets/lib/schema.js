// Questions about the result of the schema endpoint.

export function findEntity(schema, name) {
  return schema.entities.find((entity) => entity.name === name);
}

export function findField(entity, name) {
  return entity.fields.find((field) => field.name === name);
}

export function isNumber(field) {
  return ["integer", "float", "decimal"].includes(field.kind) && !field.list;
}

export function isTime(field) {
  return ["time", "date"].includes(field.kind) && !field.list;
}

/** Reports whether a field holds a list, a map, a struct or an any, which are written as JSON. */
export function isComposite(field) {
  return field.list || ["struct", "map", "any"].includes(field.kind);
}

/** Returns the fields of the record that a ref field leads to, each named by its path, such as "CustomerID.Country". */
export function relatedFields(schema, field) {
  const target = field.ref && !field.list && findEntity(schema, field.ref);
  if (!target) return [];
  return target.fields.map((inner) => ({ ...inner, name: `${field.name}.${inner.name}`, indexed: false }));
}
