// The user's choices, and the setup that they resolve to, as playground/setup.go defines it.

/**
 * @typedef {{layer: number, neuron: number}} Neuron
 * @typedef {Neuron & {source: number}} Link source -1 is the bias
 * @typedef {{name: string, center: number, scale: number}} Axis
 * @typedef {{x: Axis, y: Axis, target: Axis, classes: string[] | null}} Labels
 * @typedef {Labels & {name: string, points: string, numericColumns: string[], targetColumns: string[], notes: string[] | null}} PointFile
 * @typedef {object} Setup
 * @property {string} data
 * @property {PointFile | null} file
 * @property {number} noise
 * @property {number} train
 * @property {number[][]} added
 * @property {number} sample
 * @property {number} seed
 * @property {string[]} inputs
 * @property {string[][]} layers each hidden neuron's activation
 * @property {Link[]} cuts
 * @property {(Link & {value: number})[]} written
 * @property {string} optimizer
 * @property {number} rate
 * @property {number} batch
 * @property {string} penalty
 * @property {number} strength
 * @property {number} speed epochs per second; the engine ignores it
 * @property {number} lesson from 1, or 0 for none; the engine ignores it
 *
 * @typedef {Omit<Setup, "cuts" | "written"> & {cuts: string[], written: Record<string, number>}} Choices
 * Edits are stored by link key, and the hidden layers are kept under the perceptron rule. Both apply
 * again when a later change brings their links back.
 */

export const MAX_LAYERS = 6;
export const MAX_WIDTH = 8;
export const MAX_ADDED = 200;
export const EXTENT = 4;

/** @type {Record<string, {title: string, classCount: number}>} */
export const DATASETS = {
  blobs: { title: "Blobs", classCount: 2 },
  xor: { title: "XOR", classCount: 2 },
  valley: { title: "Valley", classCount: 2 },
  circles: { title: "Circles", classCount: 2 },
  moons: { title: "Moons", classCount: 2 },
  spirals: { title: "Spirals", classCount: 2 },
  three: { title: "Three classes", classCount: 3 },
  surface: { title: "Surface", classCount: 0 },
};

/** @type {Record<string, string>} */
export const INPUTS = { x: "x", y: "y", xx: "x²/4", yy: "y²/4", xy: "xy/4", sinx: "sin 2x", siny: "sin 2y" };

export const ACTIVATIONS = {
  tanh: "Tanh", relu: "ReLU", sigmoid: "Sigmoid", identity: "Linear", "leaky-relu": "Leaky",
  elu: "ELU", selu: "SELU", gelu: "GELU", silu: "SiLU", mish: "Mish", softplus: "Softplus",
};

export const OPTIMIZERS = {
  adam: "Adam", sgd: "Gradient descent", momentum: "Momentum", nesterov: "Nesterov",
  rmsprop: "RMSProp", lbfgs: "L-BFGS", perceptron: "Perceptron rule",
};

export const PENALTIES = { none: "None", l1: "L1", l2: "L2" };

/** @type {Setup} */
export const DEFAULT_SETUP = {
  data: "spirals", file: null, noise: 5, train: 70, added: [], sample: 1, seed: 1,
  inputs: ["x", "y"], layers: [8, 8, 6].map((width) => Array(width).fill("tanh")), cuts: [], written: [],
  optimizer: "adam", rate: 0.01, batch: 32, penalty: "none", strength: 0.001, speed: 100, lesson: 0,
};

/** @param {Pick<Setup, "data" | "file">} setup @returns {Labels} */
export function getLabels({ data, file }) {
  if (file) return file;
  const { classCount } = DATASETS[data];
  const [x, y, target] = ["x", "y", classCount ? "class" : "height"].map((name) => ({ name, center: 0, scale: 1 }));
  return { x, y, target, classes: classCount ? ["A", "B", "C"].slice(0, classCount) : null };
}

/** Returns 0 for regression. @param {Pick<Setup, "data" | "file">} setup */
export const getClassCount = (setup) => getLabels(setup).classes?.length ?? 0;
