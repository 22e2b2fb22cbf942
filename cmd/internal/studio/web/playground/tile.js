// A neuron's heatmap, drawn under its button on the diagram's single canvas.
// A canvas per neuron would make the browser composite about sixty layers in every frame.
import { getColor } from "../shared/canvas.js";
import { createElement } from "../shared/dom.js";
import { decodeBase64 } from "./engine.js";
import { computeMargins, paintHeatmap } from "./heatmap.js";

/** @import {Frame} from "./session.js" */

export class Tile {
  #button;
  #selectHeatmap;
  #classIndex;
  #buffer = createElement("canvas");
  /** The background color and heatmap that the buffer was painted with. */
  #cacheKey = "";
  #bounds = new DOMRect();

  /**
   * @param {HTMLElement} button @param {(frame: Frame) => string} selectHeatmap
   * @param {number} [classIndex] for a softmax output, which has the color of its class
   */
  constructor(button, selectHeatmap, classIndex) {
    this.#button = button;
    this.#selectHeatmap = selectHeatmap;
    this.#classIndex = classIndex;
  }

  /** @param {HTMLElement} canvas */
  measure(canvas) {
    const [bounds, origin] = [this.#button, canvas].map((element) => element.getBoundingClientRect());
    this.#bounds = new DOMRect(bounds.x - origin.x, bounds.y - origin.y, bounds.width, bounds.height);
  }

  /** @param {CanvasRenderingContext2D} context @param {Frame} frame */
  draw(context, frame) {
    this.#paint(this.#selectHeatmap(frame));
    const { x, y, width, height } = this.#bounds;
    context.save();
    context.globalAlpha = this.#button.ariaPressed === "false" ? 0.25 : 1;
    context.beginPath();
    context.roundRect(x, y, width, height, 8);
    context.clip();
    context.drawImage(this.#buffer, x, y, width, height);
    context.restore();
  }

  /** @param {string} heatmap */
  #paint(heatmap) {
    const cacheKey = getColor("surface") + heatmap;
    if (cacheKey === this.#cacheKey) return;
    this.#cacheKey = cacheKey;
    const cells = decodeBase64(heatmap);
    paintHeatmap(this.#buffer, this.#classIndex === undefined ? computeMargins([cells]) : Object.assign([], { [this.#classIndex]: cells }), 0.9);
  }
}
