// Runs the WebAssembly engine for the static site, which adds wasm_exec.js and engine.wasm.

/** The worker's global scope, with what wasm_exec.js and wasm/main.go define. @type {any} */
const scope = self;

async function loadEngine() {
  scope.importScripts("../wasm_exec.js");
  const response = await fetch("../engine.wasm");
  if (!response.ok) throw new Error(`engine.wasm: HTTP status ${response.status}`);
  const go = new scope.Go();
  // instantiateStreaming would require the host to serve the type application/wasm.
  const { instance } = await WebAssembly.instantiate(await response.arrayBuffer(), go.importObject);
  go.run(instance).then(() => reportError(new Error("the engine exited")));
}

const engineLoaded = loadEngine().then(() => true, (error) => reportError(error));

onmessage = async ({ data: { id, method, request } }) => {
  if (!(await engineLoaded)) return;
  scope.callEngine(method, request, (/** @type {string | null} */ response, /** @type {string | null} */ error) => postMessage({ id, response, error }));
};
