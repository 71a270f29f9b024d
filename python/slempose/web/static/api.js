// Asking the server. A refusal becomes an error with the server's own line.

const isReadable = (file) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);

/** With a `body`, a file or JSON, the request is a POST. */
export async function request(route, parameters = "", { body, signal } = {}) {
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const sending = body && { method: "POST", body, headers: { "Content-Type": type } };
  let response;
  try {
    response = await fetch(`api/${route}?${new URLSearchParams(parameters)}`, { signal, ...sending });
  } catch (error) {
    if (signal?.aborted) throw error;
    if (body instanceof Blob && !(await isReadable(body))) throw new Error("the file cannot be read: it has changed or gone, or is a folder");
    throw new Error("slempose does not answer. Is it still running?");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ detail: "slempose failed; its terminal says why" }));
  throw new Error(refusal.detail);
}

export const ask = async (...parts) => (await request(...parts)).json();

export const post = (route, value = []) => ask(route, "", { body: JSON.stringify(value) });

/** Its function gives each new piece of work a signal, and aborts the piece before. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

export function pictureAddress({ key, version = "" }, large = false) {
  return `api/picture?${new URLSearchParams({ id: key, v: version, large })}`;
}
