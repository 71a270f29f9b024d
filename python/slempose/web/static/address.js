// The address holds all that is shown, after its "#". Views change it, and are redrawn from it.

export const current = () => new URLSearchParams(location.hash.slice(1));

/** A value replaces what `from` has under its name. A list gives several, and an empty value none. */
export function changed(from, changes) {
  const result = new URLSearchParams(from);
  for (const [name, values] of Object.entries(changes)) {
    result.delete(name);
    for (const value of [values].flat().filter(Boolean)) result.append(name, value);
  }
  return result;
}

export const linkTo = (changes, from = "") => `#${changed(from, changes)}`;

export function go(changes, from = current()) {
  location.hash = linkTo(changes, from);
}

/** Fills a form of filters from the address, and lets it change the address. */
export function bindFilters(form, address) {
  const inputs = [...form.querySelectorAll("input")];
  for (const input of inputs) {
    if (input.type === "checkbox") input.checked = address.has(input.name);
    else input.value = folderName(address.get(input.name) ?? "");
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = new FormData(form);
    go(Object.fromEntries(inputs.map(({ name }) => [name, typed.get(name)?.trim().replaceAll("%", "%25")])));
  };
}

/** The address has a folder's bytes in percent signs, as they need not be UTF-8. */
export function folderName(key) {
  try {
    return decodeURIComponent(key);
  } catch {
    return key;
  }
}
