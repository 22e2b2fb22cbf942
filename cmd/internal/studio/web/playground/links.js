// The curves between neurons. A larger weight has a wider, more opaque curve.
import { getColor } from "../shared/canvas.js";
import { getLayerSizes, getParameterIndex, isSameLink, listLinks } from "./topology.js";

/**
 * @import {Link, Setup} from "./setup.js"
 * @typedef {{link: Link, parameterIndex: number, isCut: boolean, path: Path2D, endpoints: number[]}} Curve
 */

/** The maximum distance from the pointer to a curve that it selects, in pixels. */
const HIT_RADIUS = 7;

/** @param {Setup} setup @param {HTMLElement[][]} columns the enabled inputs, then each layer @param {HTMLElement} canvas @returns {Curve[]} */
export function layOutLinks(setup, columns, canvas) {
  const origin = canvas.getBoundingClientRect();
  const bounds = columns.map((column) => column.map((node) => node.getBoundingClientRect()));
  const sizes = getLayerSizes(setup);
  return listLinks(setup).filter(({ source }) => source >= 0).map((link) => {
    const [from, to] = [bounds[link.layer][link.source], bounds[link.layer + 1][link.neuron]];
    // Incoming links are spread along the neuron's edge, so that they can be distinguished.
    const endY = to.top + to.height * (0.2 + (0.6 * (link.source + 0.5)) / sizes[link.layer]);
    const endpoints = [from.right - origin.x, from.top + from.height / 2 - origin.y, to.left - origin.x, endY - origin.y];
    const [x0, y0, x1, y1] = endpoints;
    const path = new Path2D(`M${x0} ${y0}C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`);
    return { link, endpoints, path, parameterIndex: getParameterIndex(sizes, link), isCut: setup.cuts.some((cut) => isSameLink(cut, link)) };
  });
}

/** @param {CanvasRenderingContext2D} context @param {Curve[]} curves @param {number[]} params @param {(link: Link) => boolean} isFaded */
export function drawLinks(context, curves, params, isFaded) {
  // A perceptron's weights may all be tiny, since only their ratios matter.
  const scale = Math.min(2.5, 3 * Math.max(...curves.map(({ parameterIndex }) => Math.abs(params[parameterIndex])))) || 1;
  for (const { link, parameterIndex, isCut, path } of curves) {
    const weight = params[parameterIndex];
    const strength = Math.tanh(Math.abs(weight) / scale);
    context.strokeStyle = getColor(isCut ? "muted" : weight < 0 ? "negative" : "positive");
    context.lineWidth = isCut ? 1 : 0.8 + 3.2 * strength;
    context.globalAlpha = isFaded(link) ? 0.07 : isCut ? 0.8 : 0.3 + 0.6 * strength;
    context.setLineDash(isCut ? [3, 4] : []);
    context.stroke(path);
  }
}

/** @param {Curve[]} curves @param {number} x @param {number} y */
export function findLinkNear(curves, x, y) {
  let [nearest, minDistance] = [/** @type {Link | null} */ (null), HIT_RADIUS];
  for (const { link, endpoints: [x0, y0, x1, y1] } of curves) {
    for (let t = 0; t <= 1 && x >= x0 && x <= x1; t += 1 / 128) {
      const fractionX = 1.5 * t * (1 - t) + t ** 3;
      const fractionY = t * t * (3 - 2 * t);
      const distance = Math.hypot(x0 + (x1 - x0) * fractionX - x, y0 + (y1 - y0) * fractionY - y);
      if (distance < minDistance) [nearest, minDistance] = [link, distance];
    }
  }
  return nearest;
}
