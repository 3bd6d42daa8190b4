// The address holds all that a reader has chosen: sort, filter, page, comparison, zoom and selection.

export function option(name) {
  return new URLSearchParams(location.search).get(name);
}

export function allOf(name) {
  return new URLSearchParams(location.search).getAll(name);
}

// A value may be a list. One that is null or empty is left out.
export function setOptions(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    address.searchParams.delete(name);
    for (const item of [value].flat()) {
      if (item !== null && item !== "") address.searchParams.append(name, item);
    }
  }
  history.replaceState(null, "", address);
}
