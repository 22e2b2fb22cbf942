// Calls playground.Engine: over HTTP in the studio, and in a web worker in the static site.
import { post } from "../shared/api.js";

export const IS_STATIC = document.documentElement.dataset.engine === "worker";

/** @type {Worker | null} */
let worker = null;
/** Calls that await a response, by request ID. @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
const pendingCalls = new Map();
let nextRequestId = 0;

/** If the worker fails, the pending calls fail, and the next call starts another. */
function startWorker() {
  const started = new Worker(new URL("worker.js", import.meta.url));
  started.onmessage = ({ data: { id, response, error } }) => {
    if (error) pendingCalls.get(id)?.reject(new Error(error));
    else pendingCalls.get(id)?.resolve(JSON.parse(response));
    pendingCalls.delete(id);
  };
  started.onerror = (event) => {
    event.preventDefault();
    started.terminate();
    worker = null;
    const cause = event.message ? ` (${event.message.replace(/^(Uncaught )?\w*Error: /, "")})` : "";
    pendingCalls.forEach(({ reject }) => reject(new Error(`The engine could not be loaded${cause}. Press Play to try again.`)));
    pendingCalls.clear();
  };
  return started;
}

/** @param {"previews" | "frame" | "trace" | "import" | "model" | "points"} method @param {object} request @returns {Promise<any>} */
export function callEngine(method, request) {
  if (!IS_STATIC) return post(`playground/${method}`, request);
  return new Promise((resolve, reject) => {
    const id = nextRequestId++;
    pendingCalls.set(id, { resolve, reject });
    (worker ??= startWorker()).postMessage({ id, method, request: JSON.stringify(request) });
  });
}

/** Go encodes a byte slice in JSON as base64. @param {string} text */
export function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Blob} file */
export async function encodeBase64(file) {
  return btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
}
