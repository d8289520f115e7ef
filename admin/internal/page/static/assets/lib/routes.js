// The URL of each view. All of a view's state is in the fragment:
//
//   #/                        #/diagram?around=film     #/verify     #/backup
//   #/entity/film?where=…     #/entity/film/record?key=7

/** Returns the view that the address bar names: { view, entity, params }. The entity is its name, or undefined. */
export function currentRoute() {
  const [path, ...query] = location.hash.slice(2).split("?");
  const params = new URLSearchParams(query.join("?"));
  const [first, entity, view] = path.split("/");
  if (first !== "entity" || !entity) return { view: first || "overview", params };
  return { view: view || "table", entity: decodeName(entity), params };
}

/** Returns the URL of a view of the whole store. A parameter may be a list, and is left out if it is null. */
export function storeURL(view, params = {}) {
  return `#/${view === "overview" ? "" : view}${queryString(params)}`;
}

export function entityURL(entity, view = "table", params = {}) {
  return `#/entity/${encodeURIComponent(entity)}${view === "table" ? "" : `/${view}`}${queryString(params)}`;
}

export function recordURL(entity, key) {
  return entityURL(entity, "record", { key });
}

export function queryString(params) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values].flat()) {
      if (value !== null && value !== undefined) query.append(name, value);
    }
  }
  return query.size > 0 ? `?${query}` : "";
}

/** Shows a view. If it is the current one, it is loaded again. */
export function go(url) {
  if (new URL(url, location.href).href === location.href) {
    reloadView();
  } else {
    location.hash = url;
  }
}

export function reloadView() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

function decodeName(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // No entity has this name, and the view says so.
  }
}
