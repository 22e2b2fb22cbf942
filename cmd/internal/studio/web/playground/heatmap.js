// Colors the engine's heatmaps, which are squares with one byte per cell.
import { getColor, getContext } from "../shared/canvas.js";

export const CLASS_COLORS = ["negative", "positive", "class-3", "class-4", "class-5", "class-6"];

/** @param {string} name a color that the style sheet defines as #rrggbb */
function getChannels(name) {
  const value = parseInt(getColor(name).slice(1), 16);
  return [value >> 16, (value >> 8) & 255, value & 255];
}

/** @type {Map<string, Uint32Array>} */
const colormapCache = new Map();

/** Returns 256 RGBA pixels that blend from the background to a color. @param {string} name @param {number} opacity */
function getColormap(name, opacity) {
  const key = `${getColor(name)} ${opacity}`;
  const cached = colormapCache.get(key);
  if (cached) return cached;
  const [from, to] = [getChannels("surface"), getChannels(name)];
  const blend = (/** @type {number} */ level) => [...from.map((channel, c) => channel + ((to[c] - channel) * opacity * level) / 255), 255];
  const colormap = new Uint32Array(new Uint8ClampedArray([...Array(256).keys()].flatMap(blend)).buffer);
  colormapCache.set(key, colormap);
  return colormap;
}

/**
 * Returns each class's margin over the best other class, from -255 to 255. One heatmap represents two classes.
 * @param {Uint8Array[]} heatmaps
 */
export function computeMargins(heatmaps) {
  const classes = heatmaps.length > 1 ? heatmaps : [heatmaps[0].map((cell) => 255 - cell), heatmaps[0]];
  return classes.map((heatmap) => {
    const margins = new Int16Array(heatmap.length).fill(255);
    for (const other of classes.filter((candidate) => candidate !== heatmap)) {
      for (let i = 0; i < margins.length; i++) margins[i] = Math.min(margins[i], heatmap[i] - other[i]);
    }
    return margins;
  });
}

/**
 * Gives each cell the color of its predicted class, with an intensity proportional to the margin.
 * @param {HTMLCanvasElement} canvas @param {(Int16Array | Uint8Array)[]} marginsByClass may be sparse @param {number} opacity 0 to 1
 */
export function paintHeatmap(canvas, marginsByClass, opacity) {
  const resolution = Math.sqrt(marginsByClass[marginsByClass.length - 1].length);
  if (canvas.width !== resolution) canvas.width = canvas.height = resolution;
  const image = new ImageData(resolution, resolution);
  const pixels = new Uint32Array(image.data.buffer);
  marginsByClass.forEach((margins, classIndex) => {
    const colormap = getColormap(CLASS_COLORS[classIndex], opacity);
    for (let i = 0; i < margins.length; i++) if (margins[i] >= 0) pixels[i] = colormap[margins[i]];
  });
  getContext(canvas).putImageData(image, 0, 0);
}

/**
 * Returns the zero contour of a class's margins, by marching squares.
 * @param {Int16Array} margins @param {number} size the plane's side in pixels
 */
export function traceBoundary(margins, size) {
  const resolution = Math.sqrt(margins.length);
  const path = new Path2D();
  for (let y = 0; y < resolution - 1; y++) {
    for (let x = 0; x < resolution - 1; x++) {
      const i = y * resolution + x;
      const isInside = margins[i] > 0;
      if (margins[i + 1] > 0 === isInside && margins[i + resolution] > 0 === isInside && margins[i + resolution + 1] > 0 === isInside) continue;
      const corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];
      let crossingCount = 0;
      corners.forEach(([x0, y0], edge) => {
        const [x1, y1] = corners[(edge + 1) % 4];
        const [from, to] = [margins[y0 * resolution + x0], margins[y1 * resolution + x1]];
        if (from > 0 === to > 0) return;
        const interpolate = (/** @type {number} */ a, /** @type {number} */ b) => ((a + ((b - a) * from) / (from - to) + 0.5) * size) / resolution;
        path[crossingCount++ % 2 ? "lineTo" : "moveTo"](interpolate(x0, x1), interpolate(y0, y1));
      });
    }
  }
  return path;
}
