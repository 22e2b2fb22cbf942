// Requests to the lamina process. A failure throws an Error whose message is for the user.

/** @returns {never} */
function throwDisconnected() {
  throw new Error("The studio is not responding. Check that lamina studio is still running.");
}

/** @param {string} path @param {RequestInit} [options] */
async function fetchOK(path, options) {
  const response = await fetch(`api/${path}`, options).catch(throwDisconnected);
  if (!response.ok) throw new Error((await response.text().catch(throwDisconnected)).trim());
  return response;
}

/** @param {string} path */
export async function getBlob(path) {
  return (await fetchOK(path)).blob().catch(throwDisconnected);
}

/** Posts a file as it is, or any other value as JSON. @param {string} path @param {unknown} value @param {AbortSignal} [signal] */
export async function post(path, value, signal) {
  const body = value instanceof Blob ? value : JSON.stringify(value);
  return (await fetchOK(path, { method: "POST", body, signal })).json().catch(throwDisconnected);
}

/** Frees a resource, even while the page unloads. Errors are ignored, since the server evicts it anyway. @param {string} path */
export function deleteResource(path) {
  fetchOK(path, { method: "DELETE", keepalive: true }).catch(() => {});
}

/** Yields each line of a JSON Lines response. The caller must stop at the last line that it expects. @param {string} path @param {unknown} value */
export async function* streamJSON(path, value) {
  const { body } = await fetchOK(path, { method: "POST", body: JSON.stringify(value) });
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  for (let partialLine = ""; ; ) {
    const chunk = await reader.read().catch(throwDisconnected);
    if (chunk.done) throwDisconnected();
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/** Returns a function that aborts the signal that it returned last, and returns a new one. */
export function createSignalFactory() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
