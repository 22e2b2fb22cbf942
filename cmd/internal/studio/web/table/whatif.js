// A form for one row, and the model's prediction for it.
import { createSignalFactory, post } from "../shared/api.js";
import { createElement, createField, createSelect, getById, setListItems } from "../shared/dom.js";
import { formatNumber, formatPercent, getErrorMessage } from "../shared/format.js";
import { describeValues } from "./columns.js";

/**
 * @import {Column, Model} from "./session.js"
 * @typedef {{target: string, value: number, label: string, classes: string[] | null, probabilities: number[] | null, notes: string[] | null}} Prediction
 */

const MAX_FIELDS = 200;
const MAX_OPTIONS = 100;
const MAX_CLASSES = 5;

const createSignal = createSignalFactory();

/** @param {Prediction} prediction */
function showPrediction({ target, value, label, classes, probabilities, notes }) {
  const rows = (classes ?? []).map((name, i) => ({ name, probability: probabilities?.[i] ?? 0 }));
  if (rows.length > MAX_CLASSES) rows.sort((a, b) => b.probability - a.probability);
  getById("prediction").replaceChildren(
    createElement("div", {},
      createElement("span", { className: "caption" }, target), createElement("strong", { id: "predicted" }, classes ? label : formatNumber(value, 5))),
    createElement("div", { className: "probabilities" }, ...rows.slice(0, MAX_CLASSES).flatMap(({ name, probability }) => [
      createElement("span", {}, name), createElement("progress", { value: probability, ariaLabel: name }), createElement("span", { className: "r" }, formatPercent(probability)),
    ])));
  setListItems("prediction-notes", notes);
}

/** @param {string} text */
function showMessage(text) {
  getById("prediction").replaceChildren(createElement("p", { className: "hint" }, text));
  setListItems("prediction-notes", null);
}

/** @param {string} id @param {Column} column @param {(text: string) => void} onChange */
function createCellField(id, column, onChange) {
  const { name, kind, ngrams, levels, cells: [value = ""] } = column;
  if (kind === "category" && !ngrams && levels && levels.length <= MAX_OPTIONS) {
    return createField(name, createSelect({ id }, [...levels.map((level) => [level, level]), ["", "(missing)"]], value, onChange));
  }
  const input = createElement(kind === "text" ? "textarea" : "input", { id, value, placeholder: "missing", title: describeValues(column) });
  input.oninput = () => onChange(input.value);
  const field = createField(name, input);
  field.classList.toggle("wide", kind === "text");
  return field;
}

/** The form starts with the table's first row. @param {Model} model */
export function showWhatIf({ path, table, inputs: inputNames }) {
  const isInput = new Set(inputNames);
  const inputs = table.description.columns.filter(({ name }) => isInput.has(name));
  const row = new Map(inputs.map(({ name, cells }) => [name, cells[0] ?? ""]));
  const form = getById("what-if", HTMLFormElement);
  form.onsubmit = (event) => event.preventDefault();

  async function updatePrediction() {
    const signal = createSignal();
    try {
      showPrediction(await post(`${path}/predict`, Object.fromEntries(row), signal));
    } catch (error) {
      if (!signal.aborted) showMessage(getErrorMessage(error));
    }
  }

  if (inputs.some(({ kind }) => kind === "image")) {
    form.replaceChildren();
    return showMessage("This model takes images. Try it on new ones with lamina predict.");
  }
  form.replaceChildren(...inputs.slice(0, MAX_FIELDS).map((column, i) => createCellField(`what-if-${i}`, column, (text) => {
    row.set(column.name, text);
    updatePrediction();
  })));
  updatePrediction();
}
