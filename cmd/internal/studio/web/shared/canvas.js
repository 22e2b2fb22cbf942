// Canvas helpers for the device's pixel ratio and the style sheet's colors.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, string>} */
const colorCache = new Map();
darkScheme.addEventListener("change", () => colorCache.clear());

/** @param {string} name a custom property, without the leading dashes */
export function getColor(name) {
  const value = colorCache.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colorCache.set(name, value);
  return value;
}

/** @param {HTMLCanvasElement} canvas */
export function getContext(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** Clears a canvas and returns a context that draws in CSS pixels. @param {HTMLCanvasElement} canvas */
export function clearCanvas(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const [pixelWidth, pixelHeight] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
  const context = getContext(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "11px Inter, system-ui, sans-serif";
  return { context, width, height };
}

/** Calls draw when the element's size or the color scheme changes. @param {HTMLElement} element @param {() => void} draw */
export function redrawOnChange(element, draw) {
  new ResizeObserver(draw).observe(element);
  darkScheme.addEventListener("change", draw);
}
