// Converts between a setup and the address's fragment. docs/studio.md lists the keys.
import { LESSONS } from "./lessons.js";
import { ACTIVATIONS, DATASETS, DEFAULT_SETUP, EXTENT, getClassCount, INPUTS, MAX_ADDED, MAX_LAYERS, MAX_WIDTH, OPTIMIZERS, PENALTIES } from "./setup.js";
import { getLinkKey, isSameLink, listLinks } from "./topology.js";

/**
 * @import {Choices, Setup} from "./setup.js"
 * @typedef {{expected: string, parse: (text: string, setup: Setup) => unknown}} Parser parse returns undefined for invalid text
 */

const splitList = (/** @type {string} */ text) => text.split(",").filter(Boolean);

/** @param {string[]} names @returns {Parser} */
const createEnumParser = (names) => ({ expected: `one of ${names.join(", ")}`, parse: (text) => (names.includes(text) ? text : undefined) });

/** @param {string} expected @param {(value: number) => boolean} isValid @returns {Parser} */
const createNumberParser = (expected, isValid) => ({ expected, parse: (text) => (text.trim() && isValid(Number(text)) ? Number(text) : undefined) });

/** @param {number} min @param {number} [max] */
const createIntegerParser = (min, max = Infinity) =>
  createNumberParser(max < Infinity ? `an integer from ${min} to ${max}` : `an integer of at least ${min}`, (value) => Number.isSafeInteger(value) && value >= min && value <= max);

/** Parses "1_2,3_4". @param {string} text @param {number} length @returns {number[][] | undefined} */
function parseTuples(text, length) {
  const tuples = splitList(text).map((item) => item.split("_").map(Number));
  return tuples.every((tuple) => tuple.length === length && tuple.every((value) => Number.isFinite(Math.fround(value)))) ? tuples : undefined;
}

/** @param {string} text @param {Setup} setup @param {boolean} hasValue */
function parseLinks(text, setup, hasValue) {
  const existing = listLinks(setup).filter(({ source }) => hasValue || source >= 0);
  const links = parseTuples(text, hasValue ? 4 : 3)?.map(([layer, neuron, source, value]) => ({ layer, neuron, source, value }));
  return links?.every((link) => existing.some((other) => isSameLink(link, other))) ? links : undefined;
}

/** @param {string} text @param {Setup} setup */
function parseAddedPoints(text, setup) {
  const classCount = getClassCount(setup);
  const isValid = (/** @type {number[]} */ [x, y, target]) =>
    Math.max(Math.abs(x), Math.abs(y)) <= EXTENT && (classCount ? Number.isInteger(target) && target >= 0 && target < classCount : Math.abs(target) <= 1);
  const points = parseTuples(text, 3);
  return points?.every(isValid) && points.length <= MAX_ADDED ? points : undefined;
}

/** @param {string} text such as "8tanh,2relu_1tanh" */
function parseLayers(text) {
  const parseRun = (/** @type {string} */ run) => {
    const [, width = "1", activation = "invalid"] = run.match(/^(\d\d?)([a-z-]*)$/) ?? [];
    return Array(Number(width)).fill(activation || "tanh");
  };
  const layers = splitList(text).map((layer) => layer.split("_").flatMap(parseRun)).filter((layer) => layer.length > 0);
  const isValid = layers.every((layer) => layer.length <= MAX_WIDTH && layer.every((activation) => Object.hasOwn(ACTIVATIONS, activation)));
  return isValid && layers.length <= MAX_LAYERS ? layers : undefined;
}

/** @param {string[]} layer */
function formatLayer(layer) {
  const starts = [...layer.keys()].filter((i) => layer[i] !== layer[i - 1]);
  return starts.map((start, i) => `${(starts[i + 1] ?? layer.length) - start}${layer[start]}`).join("_");
}

/** In the order of the address. A parser may depend on the keys before it. @type {Record<string, Parser>} */
const PARSERS = {
  data: createEnumParser(Object.keys(DATASETS)),
  noise: createIntegerParser(0, 100),
  train: createIntegerParser(5, 100),
  added: { expected: `at most ${MAX_ADDED} points X_Y_TARGET inside the plane`, parse: parseAddedPoints },
  sample: createIntegerParser(0),
  seed: createIntegerParser(0),
  inputs: {
    expected: `a list of ${Object.keys(INPUTS).join(", ")}`,
    parse(text) {
      const inputs = Object.keys(INPUTS).filter((key) => splitList(text).includes(key));
      return inputs.length > 0 && inputs.length === new Set(splitList(text)).size ? inputs : undefined;
    },
  },
  layers: { expected: `at most ${MAX_LAYERS} layers of ${MAX_WIDTH} neurons, such as 8tanh,4relu`, parse: parseLayers },
  cuts: { expected: "a list of this network's links, as LAYER_NEURON_SOURCE", parse: (text, setup) => parseLinks(text, setup, false) },
  written: { expected: "a list of this network's weights, as LAYER_NEURON_SOURCE_VALUE", parse: (text, setup) => parseLinks(text, setup, true) },
  optimizer: {
    expected: `one of ${Object.keys(OPTIMIZERS).join(", ")} (the last for two classes only)`,
    parse: (text, setup) => (text === "perceptron" ? getClassCount(setup) === 2 : text === "adamw" || Object.hasOwn(OPTIMIZERS, text)) ? text : undefined,
  },
  rate: createNumberParser("a positive number", (value) => value > 0 && Number.isFinite(Math.fround(value))),
  batch: createIntegerParser(0, 10_000),
  penalty: createEnumParser(Object.keys(PENALTIES)),
  strength: createNumberParser("a number of at least 0", (value) => value >= 0 && Number.isFinite(Math.fround(value))),
  speed: createIntegerParser(1, 1000),
  lesson: createIntegerParser(0, LESSONS.length),
};

/** @param {Setup} setup @returns {Record<string, unknown>} */
function toFields(setup) {
  const formatTuples = (/** @type {object[]} */ items) => items.map((item) => Object.values(item).join("_"));
  const added = setup.file ? [] : setup.added; // They belong to a file that the address does not hold.
  return { ...setup, layers: setup.layers.map(formatLayer), added: formatTuples(added), cuts: formatTuples(setup.cuts), written: formatTuples(setup.written) };
}

/** Includes only what differs from the default. @param {Setup} setup */
export function formatHash(setup) {
  const [fields, defaults] = [setup, DEFAULT_SETUP].map(toFields);
  const keys = Object.keys(PARSERS).filter((key) => String(fields[key]) !== String(defaults[key]));
  return `#${keys.map((key) => `${key}=${encodeURIComponent(String(fields[key])).replaceAll("%2C", ",")}`).join("&")}`;
}

/** An absent or invalid key takes its default. @param {string} hash @returns {{choices: Choices, warnings: string[]}} */
export function parseHash(hash) {
  const parameters = new URLSearchParams(hash.slice(1));
  const setup = { ...DEFAULT_SETUP };
  const warnings = [];
  for (const [key, { expected, parse }] of Object.entries(PARSERS)) {
    const text = parameters.get(key);
    if (text === null) continue;
    const value = parse(text, setup);
    if (value !== undefined) Object.assign(setup, { [key]: value });
    else warnings.push(`The address has ${key}=${text.length > 40 ? `${text.slice(0, 40)}…` : text}, but ${key} must be ${expected}. The default is used instead.`);
  }
  const written = Object.fromEntries(setup.written.map((weight) => [getLinkKey(setup, weight), weight.value]));
  return { choices: { ...setup, cuts: setup.cuts.map((cut) => getLinkKey(setup, cut)), written }, warnings };
}
