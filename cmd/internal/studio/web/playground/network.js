// The network diagram: a column of heatmaps for each layer, with the controls that reshape it.
import { clearCanvas, redrawOnChange } from "../shared/canvas.js";
import { createElement, createSelect, getById, replaceKeepingFocus } from "../shared/dom.js";
import { formatCount, formatNumber } from "../shared/format.js";
import { drawLinks, findLinkNear, layOutLinks } from "./links.js";
import { ACTIVATIONS, getClassCount, INPUTS, MAX_LAYERS, MAX_WIDTH } from "./setup.js";
import { Tile } from "./tile.js";
import { getLayerSizes, getNeuronName, getParameterIndex, isSameLink } from "./topology.js";

/** @import {Curve} from "./links.js" @import {Frame, Session} from "./session.js" @import {Link, Neuron} from "./setup.js" */

/** From some initial weights, a narrower layer reaches a local minimum on XOR. */
const FIRST_HIDDEN_LAYER = Array(MAX_WIDTH).fill("tanh");

/**
 * Creates minus and plus buttons around a text.
 * @param {string} id @param {string} text @param {string} itemName
 * @param {{value: number, min: number, max: number}} range @param {(value: number) => void} onChange
 */
function createStepper(id, text, itemName, { value, min, max }, onChange) {
  // Unlike disabled, aria-disabled keeps the keyboard focus.
  const createButton = (/** @type {string} */ verb, /** @type {string} */ sign, /** @type {number} */ next) => {
    const isAllowed = next >= min && next <= max;
    const onclick = () => isAllowed && onChange(next);
    return createElement("button", { id: `${id}-${verb.toLowerCase()}`, ariaLabel: `${verb} ${itemName}`, ariaDisabled: String(!isAllowed), onclick }, sign);
  };
  return createElement("div", { className: "stepper" }, createButton("Remove", "−", value - 1), createElement("span", {}, text), createButton("Add", "+", value + 1));
}

/** @param {string} kind @param {HTMLElement[]} header @param {HTMLElement[]} nodes */
function createColumn(kind, header, nodes) {
  return createElement("div", { className: `layer ${kind}` },
    createElement("div", { className: "layer-header" }, ...header), createElement("div", { className: "nodes" }, ...nodes));
}

/** Truncates a list, or repeats its last item. @template T @param {T[]} items @param {number} length @param {T} fallback for an empty list */
const resizeList = (items, length, fallback) => Array.from({ length }, (_, i) => items[i] ?? items.at(-1) ?? fallback);

export class Network {
  #session;
  #inspect;
  #canvas = getById("links", HTMLCanvasElement);
  /** The enabled inputs, then each layer. @type {HTMLElement[][]} */
  #columns = [];
  /** @type {Tile[]} */
  #tiles = [];
  /** @type {Curve[]} */
  #curves = [];

  /** @param {Session} session @param {(target: Neuron | Link) => void} inspect */
  constructor(session, inspect) {
    this.#session = session;
    this.#inspect = inspect;
    session.watch(({ setup }) => [setup], () => this.#build());
    session.watch(({ frame, highlighted }) => [frame, highlighted], () => this.#draw());
    redrawOnChange(this.#canvas, () => this.#measure());
    const findLink = (/** @type {MouseEvent} */ event) => findLinkNear(this.#curves, event.offsetX, event.offsetY);
    this.#canvas.onmousemove = (event) => session.update({ highlighted: findLink(event) });
    this.#canvas.onmouseleave = () => session.update({ highlighted: null });
    this.#canvas.onclick = (event) => {
      const link = findLink(event);
      if (link) inspect(link);
    };
  }

  #build() {
    const { layers } = this.#session.state.setup;
    [this.#columns, this.#tiles] = [[], []];
    replaceKeepingFocus(getById("layer-count"), createStepper("layer", formatCount(layers.length, "hidden layer"), "a hidden layer",
      { value: layers.length, min: 0, max: MAX_LAYERS }, (length) => this.#session.change({ layers: resizeList(layers, length, FIRST_HIDDEN_LAYER) })));
    replaceKeepingFocus(getById("layers"), this.#createInputColumn(), ...layers.map((_, layer) => this.#createHiddenColumn(layer)), this.#createOutputColumn());
    this.#measure();
  }

  /**
   * @param {Partial<HTMLButtonElement>} properties @param {string} name
   * @param {(frame: Frame) => string} selectHeatmap @param {number} [classIndex]
   */
  #createNode(properties, name, selectHeatmap, classIndex) {
    const node = createElement("button", { className: "node", ...properties }, createElement("span", {}, name));
    this.#tiles.push(new Tile(node, selectHeatmap, classIndex));
    return node;
  }

  #createInputColumn() {
    const { inputs } = this.#session.state.setup;
    const nodes = Object.entries(INPUTS).map(([key, name]) => {
      const toggled = Object.keys(INPUTS).filter((other) => inputs.includes(other) !== (other === key));
      const onclick = () => toggled.length > 0 && this.#session.change({ inputs: toggled });
      return this.#createNode({ id: `input-${key}`, ariaLabel: `Input ${name}`, ariaPressed: String(inputs.includes(key)), onclick }, name, (frame) => frame.inputs[key]);
    });
    this.#columns.push(nodes.filter((node) => node.ariaPressed === "true"));
    return createColumn("inputs", [createElement("span", { className: "caption" }, "Inputs")], nodes);
  }

  /** @param {number} layer */
  #createNeurons(layer) {
    const session = this.#session;
    const { setup } = session.state;
    const length = getLayerSizes(setup)[layer + 1];
    const isSoftmax = layer === setup.layers.length && length > 1;
    const nodes = Array.from({ length }, (_, neuron) => {
      const target = { layer, neuron };
      const name = getNeuronName(setup, target);
      const highlight = () => session.update({ highlighted: target });
      const unhighlight = () => session.state.highlighted === target && session.update({ highlighted: null });
      const node = this.#createNode({
        id: `neuron-${layer}-${neuron}`, ariaLabel: `Edit neuron ${name}`, ariaHasPopup: "dialog", onclick: () => this.#inspect(target),
        onmouseenter: highlight, onmouseleave: unhighlight, onblur: unhighlight,
      }, name, (frame) => (frame.neurons[layer] ?? frame.outputs)[neuron], isSoftmax ? neuron : undefined);
      node.onfocus = () => node.matches(":focus-visible") && highlight();
      return node;
    });
    this.#columns.push(nodes);
    return nodes;
  }

  /** @param {number} layer */
  #createHiddenColumn(layer) {
    const { layers } = this.#session.state.setup;
    const activations = layers[layer];
    const setLayer = (/** @type {string[]} */ changed) => this.#session.change({ layers: layers.with(layer, changed) });
    return createColumn("hidden", [
      createStepper(`width-${layer}`, String(activations.length), `a neuron in layer ${layer + 1}`,
        { value: activations.length, min: 1, max: MAX_WIDTH }, (length) => setLayer(resizeList(activations, length, "tanh"))),
      createSelect({ id: `activation-${layer}`, ariaLabel: `Activation of layer ${layer + 1}` }, Object.entries(ACTIVATIONS),
        new Set(activations).size > 1 ? "Mixed" : activations[0], (activation) => activation !== "Mixed" && setLayer(activations.map(() => activation))),
    ], this.#createNeurons(layer));
  }

  #createOutputColumn() {
    const { setup } = this.#session.state;
    const activation = setup.optimizer === "perceptron" ? "Step" : { 0: "Linear", 2: "Sigmoid" }[getClassCount(setup)] ?? "Softmax";
    const header = [createElement("span", { className: "caption" }, "Output"), createElement("span", { className: "hint" }, activation)];
    return createColumn("outputs", header, this.#createNeurons(setup.layers.length));
  }

  #measure() {
    if (this.#columns.length === 0) return;
    for (const tile of this.#tiles) tile.measure(this.#canvas);
    this.#curves = layOutLinks(this.#session.state.setup, this.#columns, this.#canvas);
    this.#draw();
  }

  #draw() {
    const { frame, setup, highlighted } = this.#session.state;
    if (!frame) return; // The previous image stays until the next frame, so that dragging a slider does not flicker.
    const isFaded = (/** @type {Link} */ link) => {
      if (!highlighted || "source" in highlighted) return highlighted !== null && !isSameLink(link, highlighted);
      const { layer, neuron } = highlighted;
      return !(link.layer === layer && link.neuron === neuron) && !(link.layer === layer + 1 && link.source === neuron);
    };
    const title = highlighted && "source" in highlighted ? `Weight ${formatNumber(frame.params[getParameterIndex(getLayerSizes(setup), highlighted)], 3)}` : "";
    if (this.#canvas.title !== title) this.#canvas.title = title;
    const { context } = clearCanvas(this.#canvas);
    drawLinks(context, this.#curves, frame.params, isFaded);
    for (const tile of this.#tiles) tile.draw(context, frame);
  }
}
