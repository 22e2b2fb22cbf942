// The large plot: the points over the network's output, or over one hidden neuron's.
import { clearCanvas, getColor, redrawOnChange } from "../shared/canvas.js";
import { createElement, getById, replaceKeepingFocus, setText } from "../shared/dom.js";
import { formatNumber } from "../shared/format.js";
import { decodeBase64 } from "./engine.js";
import { CLASS_COLORS, computeMargins, paintHeatmap, traceBoundary } from "./heatmap.js";
import { CLASS_MARKERS, drawPoints, toPixels } from "./points.js";
import { EXTENT, getClassCount, getLabels, MAX_ADDED } from "./setup.js";
import { getNeuronName } from "./topology.js";

/** @import {Point, Session} from "./session.js" @import {Axis} from "./setup.js" */

/** @type {Record<string, number[]>} */
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** Clamps a coordinate to the plane, and rounds it to keep the address short. @param {number} coordinate */
const clampToPlane = (coordinate) => Math.round(100 * Math.min(Math.max(coordinate, -EXTENT), EXTENT)) / 100;

/** Formats a plane coordinate in the units of the data. @param {Axis} axis @param {number} coordinate */
export function formatCoordinate({ center, scale }, coordinate) {
  return formatNumber(center + scale * coordinate, 3 + Math.floor(Math.log10(Math.max(1, Math.abs(center) / (EXTENT * scale)))));
}

export class Plane {
  #session;
  #canvas = getById("plane", HTMLCanvasElement);
  #showTest = getById("show-test", HTMLInputElement);
  #heatmapBuffer = createElement("canvas");
  /** The axes and points, which change less often than the heatmap. */
  #pointsBuffer = createElement("canvas");
  /** The points in #pointsBuffer, or null if it is invalid. @type {Point[] | null} */
  #bufferedPoints = null;
  /** The target of a point that a click adds, or null if a click traces a point. @type {number | null} */
  #targetToAdd = null;
  /** @type {{x: number, y: number} | null} */
  #cursor = null;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    const invalidate = () => {
      this.#bufferedPoints = null;
      this.#draw();
    };
    redrawOnChange(this.#canvas, invalidate);
    this.#showTest.onchange = invalidate;
    session.watch(({ frame, highlighted, tracedPoint }) => [frame, highlighted, tracedPoint], () => this.#draw());
    session.watch(({ setup }) => [JSON.stringify(getLabels(setup).classes)], () => this.#showTools());
    this.#canvas.onclick = ({ offsetX, offsetY }) => {
      const [x, y] = [offsetX, offsetY].map((pixels) => EXTENT * ((2 * pixels) / this.#canvas.clientWidth - 1));
      this.#applyTool(x, -y);
    };
    this.#canvas.onkeydown = (event) => this.#handleKey(event);
    this.#canvas.onblur = () => {
      this.#cursor = null;
      this.#draw();
    };
  }

  #getVisiblePoints() {
    return this.#session.state.frame?.points.filter((point) => this.#showTest.checked || !point.test) ?? [];
  }

  #showTools() {
    const { classes } = getLabels(this.#session.state.setup);
    this.#targetToAdd = null;
    const createTool = (/** @type {number | null} */ target, /** @type {(Node | string)[]} */ ...label) => createElement("label", {},
      createElement("input", { type: "radio", name: "tool", className: "visually-hidden", checked: target === null, onchange: () => (this.#targetToAdd = target) }), ...label);
    const addTools = (classes ?? ["low", "high"]).map((name, i) =>
      createTool(classes ? i : 2 * i - 1, createElement("span", { className: CLASS_COLORS[i], ariaHidden: "true" }, CLASS_MARKERS[i]), ` Add ${name}`));
    replaceKeepingFocus(getById("tools"), createTool(null, "Trace a point"), ...addTools);
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const { x, y } = this.#cursor ?? { x: 0, y: 0 };
    const direction = ARROW_DIRECTIONS[event.key];
    if (direction && !event.altKey) this.#cursor = { x: clampToPlane(x + direction[0] / 4), y: clampToPlane(y + direction[1] / 4) };
    else if (event.key === "Enter") this.#applyTool(x, y);
    else return;
    event.preventDefault();
    this.#draw();
  }

  /** @param {number} x @param {number} y */
  #applyTool(x, y) {
    const session = this.#session;
    if (this.#targetToAdd !== null) {
      session.change({ added: [...session.state.setup.added, [clampToPlane(x), clampToPlane(y), this.#targetToAdd]].slice(-MAX_ADDED) });
      return;
    }
    const getDistance = (/** @type {Point} */ point) => Math.hypot(point.x - x, point.y - y);
    const [nearest] = this.#getVisiblePoints().sort((a, b) => getDistance(a) - getDistance(b));
    if (!nearest) return;
    session.pause();
    session.update({ tracedPoint: { ...nearest } });
  }

  #draw() {
    const { frame, setup, highlighted, tracedPoint } = this.#session.state;
    if (!frame || !this.#canvas.clientWidth) return;
    const { context, width: size } = clearCanvas(this.#canvas);
    const classCount = getClassCount(setup);
    const neuronHeatmap = highlighted && !("source" in highlighted) && frame.neurons[highlighted.layer]?.[highlighted.neuron];
    setText("plane-title", neuronHeatmap ? `Neuron ${getNeuronName(setup, highlighted)}` : "Output");

    const marginsByClass = computeMargins((neuronHeatmap ? [neuronHeatmap] : frame.outputs).map(decodeBase64));
    paintHeatmap(this.#heatmapBuffer, marginsByClass, classCount ? 0.36 : 0.8);
    context.drawImage(this.#heatmapBuffer, 0, 0, size, size);
    context.strokeStyle = getColor("boundary");
    context.lineWidth = 1.25;
    context.lineCap = "round";
    if (classCount || neuronHeatmap) for (const margins of marginsByClass.slice(1)) context.stroke(traceBoundary(margins, size));

    if (this.#bufferedPoints !== frame.points) this.#drawPointsBuffer(size);
    this.#bufferedPoints = frame.points;
    context.drawImage(this.#pointsBuffer, 0, 0, size, size);
    context.strokeStyle = getColor("text");
    context.lineWidth = 2;
    if (tracedPoint) {
      const [x, y] = toPixels(tracedPoint, size);
      context.beginPath();
      context.arc(x, y, 8, 0, 2 * Math.PI);
      context.stroke();
    }
    if (this.#cursor) context.stroke(new Path2D(`M${toPixels(this.#cursor, size)}m-9 0h18m-9-9v18`));
  }

  /** @param {number} size */
  #drawPointsBuffer(size) {
    const { setup } = this.#session.state;
    const { context } = clearCanvas(this.#pointsBuffer, size, size);
    drawPoints(context, this.#getVisiblePoints(), { size, radius: Math.max(3, size / 110), classCount: getClassCount(setup), outlined: true });
    const labels = getLabels(setup);
    /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
    const drawLabel = (text, x, y, align) => {
      context.textAlign = align;
      context.fillText(text, x, y, size / 2);
    };
    context.fillStyle = getColor("muted");
    for (const tick of [-2, 0, 2]) {
      const [x, y] = toPixels({ x: tick, y: tick }, size);
      drawLabel(formatCoordinate(labels.x, tick), x, size - 5, "center");
      drawLabel(formatCoordinate(labels.y, tick), 5, y + 4, "left");
    }
    drawLabel(labels.x.name, size - 8, size - (setup.file ? 19 : 5), "right");
    drawLabel(labels.y.name, 7, 15, "left");
  }
}
