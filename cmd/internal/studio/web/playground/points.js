// Draws data points. Classes differ in marker as well as in color.
import { getColor } from "../shared/canvas.js";
import { CLASS_COLORS } from "./heatmap.js";
import { EXTENT } from "./setup.js";

/** @import {Point} from "./session.js" */

export const CLASS_MARKERS = ["●", "◆", "▲", "■", "▼", "▸"];

/** The vertices of each class's marker, in radii. The first class has a circle. */
const MARKER_VERTICES = [
  [],
  [[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0]],
  [[0, -1.35], [1.25, 0.9], [-1.25, 0.9]],
  [[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]],
  [[0, 1.35], [1.25, -0.9], [-1.25, -0.9]],
  [[1.35, 0], [-0.9, 1.25], [-0.9, -1.25]],
];

/** @param {{x: number, y: number}} point @param {number} size the plane's side in pixels */
export const toPixels = ({ x, y }, size) => [x, -y].map((coordinate) => ((coordinate / EXTENT + 1) * size) / 2);

/**
 * @param {CanvasRenderingContext2D} context @param {Point[]} points
 * @param {{size: number, radius: number, classCount: number, outlined: boolean}} style
 */
export function drawPoints(context, points, { size, radius, classCount, outlined }) {
  for (const point of points) {
    const [x, y] = toPixels(point, size);
    const classIndex = classCount ? point.target : Number(point.target > 0);
    context.beginPath();
    if (classIndex === 0) context.arc(x, y, radius, 0, 2 * Math.PI);
    for (const [dx, dy] of MARKER_VERTICES[classIndex]) context.lineTo(x + dx * radius, y + dy * radius);
    context.closePath();
    if (!classCount) {
      context.fillStyle = getColor("surface");
      context.fill();
      context.globalAlpha = Math.min(Math.abs(point.target), 1);
    }
    context.fillStyle = getColor(CLASS_COLORS[classIndex]);
    context.fill();
    context.globalAlpha = 1;
    if (!outlined) continue;
    context.strokeStyle = getColor(point.test ? "text" : classCount ? "card" : "train");
    context.lineWidth = point.test ? 1.2 : 0.8;
    context.stroke();
  }
}
