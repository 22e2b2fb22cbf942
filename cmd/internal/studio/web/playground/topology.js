// The shape of a setup's network, and changes to it. Layer 0 is the first hidden layer.
import { DEFAULT_SETUP, getClassCount, getLabels, INPUTS } from "./setup.js";

/**
 * @import {Choices, Link, Neuron, Setup} from "./setup.js"
 * @typedef {Pick<Setup, "data" | "file" | "inputs" | "layers">} Shape
 */

/** Returns the number of inputs, then each layer's width. @param {Shape} shape */
export function getLayerSizes(shape) {
  const classCount = getClassCount(shape);
  return [shape.inputs.length, ...shape.layers.map((layer) => layer.length), classCount > 2 ? classCount : 1];
}

/** Layer -1 holds the inputs. @param {Shape} shape @param {Neuron} neuron */
export function getNeuronName(shape, { layer, neuron }) {
  if (layer < 0) return INPUTS[shape.inputs[neuron]];
  if (layer < shape.layers.length) return `${"abcdef"[layer]}${neuron + 1}`;
  const { classes, target } = getLabels(shape);
  return classes && classes.length > 2 ? classes[neuron] : target.name;
}

/** Identifies a link by its two ends, which unlike its indexes survive a change of shape. @param {Shape} shape @param {Link} link */
export function getLinkKey(shape, { layer, neuron, source }) {
  const from = source < 0 ? "bias" : getNeuronName(shape, { layer: layer - 1, neuron: source });
  return `${from}>${layer < shape.layers.length ? getNeuronName(shape, { layer, neuron }) : `output${neuron}`}`;
}

/** Lists every link and bias. @param {Shape} shape @returns {Link[]} */
export function listLinks(shape) {
  const sizes = getLayerSizes(shape);
  return sizes.slice(1).flatMap((width, layer) =>
    [...Array(width).keys()].flatMap((neuron) => [...Array(sizes[layer]).keys(), -1].map((source) => ({ layer, neuron, source }))));
}

/** @param {number[]} sizes from getLayerSizes @param {Link} link */
export function getParameterIndex(sizes, { layer, neuron, source }) {
  let offset = 0;
  for (let i = 0; i < layer; i++) offset += (sizes[i] + 1) * sizes[i + 1];
  return offset + (source < 0 ? sizes[layer] * sizes[layer + 1] + neuron : sizes[layer] * neuron + source);
}

/** @param {Link} a @param {Link} b */
export const isSameLink = (a, b) => a.layer === b.layer && a.neuron === b.neuron && a.source === b.source;

/** Returns the part of the choices that applies to the current shape. @param {Choices} choices @returns {Setup} */
export function resolveSetup(choices) {
  const shape = { ...choices, layers: choices.optimizer === "perceptron" ? [] : choices.layers };
  const links = listLinks(shape);
  return {
    ...shape,
    cuts: links.filter((link) => choices.cuts.includes(getLinkKey(shape, link))),
    written: links.map((link) => ({ ...link, value: choices.written[getLinkKey(shape, link)] })).filter(({ value }) => value !== undefined),
  };
}

/**
 * Applies a change. New data drops the added points, and the perceptron rule yields to the default
 * optimizer if the change adds a hidden layer or the data does not have two classes.
 * @param {Choices} previous @param {Partial<Choices>} change @returns {Choices}
 */
export function applyChange(previous, change) {
  const choices = { ...previous, ...change };
  if (change.data || change.file) choices.added = [];
  if (choices.optimizer === "perceptron" && (change.layers?.length || getClassCount(choices) !== 2)) {
    return { ...choices, optimizer: DEFAULT_SETUP.optimizer, rate: DEFAULT_SETUP.rate };
  }
  return choices;
}

/** Reports whether weights trained under setup a remain meaningful under b. @param {Setup} a @param {Setup} b */
export function canKeepWeights(a, b) {
  const describe = (/** @type {Setup} */ s) => String([s.data, s.noise, s.train, s.sample, s.seed, s.inputs, getLayerSizes(s)]);
  return a.file === b.file && describe(a) === describe(b);
}
