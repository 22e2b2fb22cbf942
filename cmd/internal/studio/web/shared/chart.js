// Loss curves.
import { clearCanvas, getColor } from "./canvas.js";
import { formatNumber } from "./format.js";

/** @typedef {{kind: "train" | "test", points: number[][], bestEpoch?: number}} Series points are [epoch, loss] */

/** Returns round values from 0 to at least max. @param {number} max @param {number} stepCount */
function computeTicks(max, stepCount) {
  const unit = 10 ** Math.floor(Math.log10(max / stepCount));
  const step = unit * ([1, 2, 5].find((multiple) => multiple * unit * stepCount >= max) ?? 10);
  return Array.from({ length: Math.ceil(max / step) + 1 }, (_, i) => i * step);
}

/** @param {HTMLCanvasElement} canvas @param {Series[]} series */
export function drawLosses(canvas, series) {
  const { context, width, height } = clearCanvas(canvas);
  const allPoints = series.flatMap(({ points }) => points);
  const maxEpoch = allPoints.reduce((max, [epoch]) => Math.max(max, epoch), 10);
  const lossTicks = computeTicks(allPoints.reduce((max, [, loss]) => Math.max(max, loss), 0) || 1, height > 150 ? 5 : 3);
  const [left, right, top, bottom] = [32, width - 14, 6, height - 18];
  const toX = (/** @type {number} */ epoch) => left + ((right - left) * epoch) / maxEpoch;
  const toY = (/** @type {number} */ loss) => bottom - ((bottom - top) * loss) / lossTicks[lossTicks.length - 1];

  context.textBaseline = "middle";
  context.textAlign = "right";
  for (const loss of lossTicks) {
    context.fillStyle = getColor("rule");
    context.fillRect(left, Math.round(toY(loss)), right - left, 1);
    context.fillStyle = getColor("muted");
    context.fillText(loss < 1000 ? formatNumber(loss) : loss.toExponential(0).replace("+", ""), left - 5, toY(loss));
  }
  context.textAlign = "center";
  for (const epoch of computeTicks(maxEpoch, 5).filter((tick) => tick <= maxEpoch)) context.fillText(formatNumber(epoch), toX(epoch), height - 6);

  context.lineJoin = context.lineCap = "round";
  for (const { kind, points } of series) {
    context.strokeStyle = getColor(kind);
    context.lineWidth = kind === "test" ? 2 : 1.5;
    context.beginPath();
    for (const [epoch, loss] of [...points.slice(0, 1), ...points]) context.lineTo(toX(epoch), toY(loss));
    context.stroke();
  }
  context.fillStyle = getColor("negative");
  for (const { points, bestEpoch = Infinity } of series) {
    const marker = points.find(([epoch]) => epoch >= bestEpoch);
    if (marker) context.fill(new Path2D(`M${toX(marker[0]) - 4} ${toY(marker[1])}a4 4 0 0 0 8 0a4 4 0 0 0-8 0`));
  }
}
