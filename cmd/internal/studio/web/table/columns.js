// The list of a table's columns, with a control for the use of each.
import { createElement, createSelect, getById, replaceKeepingFocus, setListItems } from "../shared/dom.js";
import { formatNumber } from "../shared/format.js";

/** @import {Choices, Column, Session, Table} from "./session.js" */

/** Later columns are not listed, but can still be the target. */
const MAX_LISTED_COLUMNS = 500;

/** This option is replaced by an input for the unit's name. */
const UNIT_USE = "unit";
const INPUT_USES = Object.entries({
  number: "Number", category: "Category", date: "Date", text: "Text", "category:text": "Category and its words", vector: "Vector", unused: "Leave out",
  "number:point": "number:point (1,234.5)", "number:comma": "number:comma (1.234,5)", [UNIT_USE]: "number:UNIT…",
  "date:dmy": "date:dmy (day first)", "date:mdy": "date:mdy (month first)", "date:ymd": "date:ymd (year first)",
});
const TARGET_USES = Object.entries({
  classification: "Target: class", regression: "Target: number", "number:point": "Target: number:point", "number:comma": "Target: number:comma",
});

/** @param {Column} column */
export function describeValues({ role, reason, kind, levels = [], ngrams, length = 0, min = 0, max = 0, cells, conversions }) {
  const formatDay = (/** @type {number} */ seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);
  if (role === "unused") return reason ?? "";
  if (kind === "category") {
    return levels.slice(0, 4).join(", ") + (levels.length > 4 ? ` and ${formatNumber(levels.length - 4)} more` : "") + (ngrams ? ", with their words" : "");
  }
  if (kind === "vector") return `lists of ${formatNumber(length)} numbers`;
  if (min === 0 && max === 0) return cells.map((cell) => (cell.length > 40 ? `${cell.slice(0, 40)}…` : cell)).join(", ");
  const range = kind === "date" ? `${formatDay(min)} to ${formatDay(max)}` : `${Number(min.toPrecision(8))} to ${Number(max.toPrecision(8))}`;
  return conversions?.length ? `${range} (${conversions.join(", ")})` : range;
}

/** @param {Choices} choices @param {string} name @param {string} use a key of INPUT_USES or TARGET_USES, or "" for the default @returns {Choices} */
function setColumnUse(choices, name, use) {
  const types = Object.fromEntries(Object.entries(choices.types).filter(([other]) => other !== name));
  const reset = { ...choices, types, drop: choices.drop.filter((other) => other !== name), task: choices.targets.includes(name) ? "" : choices.task };
  if (use === "") return reset;
  if (use === "unused") return { ...reset, drop: [...reset.drop, name] };
  if (use === "classification" || use === "regression") return { ...reset, task: use };
  return { ...reset, types: { ...types, [name]: use } };
}

/** @param {Choices} choices @param {string} name @returns {Choices} */
function setTarget(choices, name) {
  const type = Object.hasOwn(choices.types, name) ? choices.types[name] : "";
  return { ...setColumnUse(choices, name, type.startsWith("number") ? type : ""), task: "", targets: name ? [name] : [] };
}

/** Returns the selected option of a column's control. @param {Choices} choices @param {Column} column */
function getColumnUse({ targets, task, drop, types }, { name, kind, ngrams, role, error }) {
  if (Object.hasOwn(types, name)) return types[name] === "number" && targets.includes(name) ? "regression" : types[name];
  if (drop.includes(name)) return "unused";
  if (error || !kind) return targets.includes(name) ? task : "";
  if (targets.includes(name)) return kind === "number" ? "regression" : "classification";
  if (role === "unused") return role;
  return ngrams ? "category:text" : kind;
}

/** Shows an input below select. @param {HTMLSelectElement} select @param {(use: string) => void} setUse */
function askForUnit(select, setUse) {
  const input = createElement("input", { id: `${select.id}-unit`, placeholder: "kg, for example", ariaLabel: "Unit" });
  input.onchange = () => {
    select.focus();
    setUse(`number:${input.value.trim()}`);
  };
  select.nextSibling?.remove();
  select.after(input);
}

/** @param {Session} session @param {Table} table @param {boolean} disabled */
export function showColumns(session, { choices, description: { columns, notes } }, disabled) {
  const targetOptions = [["", "Choose a column…"], ...columns.map(({ name }) => [name, name])];
  replaceKeepingFocus(getById("target-choice"),
    createSelect({ id: "target", disabled }, targetOptions, choices.targets[0] ?? "", (name) => session.choose((current) => setTarget(current, name))));

  const listed = [...columns.entries()].filter(([i, { error }]) => i < MAX_LISTED_COLUMNS || error);
  replaceKeepingFocus(getById("columns"), ...listed.map(([i, column]) => {
    const { name, role, missing, error } = column;
    const use = getColumnUse(choices, column);
    const options = [...(use ? [] : [["", "Choose…"]]), ...(choices.targets.includes(name) ? TARGET_USES : INPUT_USES)];
    // An invalid target, such as one with mixed currencies, needs its type set and not only its task.
    const setUse = (/** @type {string} */ value) => session.choose((current) => setColumnUse(current, name, error && value === "regression" ? "number" : value));
    const select = createSelect({ id: `use-${i}`, ariaLabel: `Use of ${name}`, disabled }, options, use,
      (value) => (value === UNIT_USE ? askForUnit(select, setUse) : setUse(value)));
    return createElement("tr", { className: error ? "invalid" : role },
      createElement("th", { scope: "row" }, name), createElement("td", {}, select),
      createElement("td", { className: "values" }, error || describeValues(column)),
      createElement("td", { className: "r" }, missing && role !== "unused" ? formatNumber(missing) : ""));
  }));
  const truncationNote = columns.length > MAX_LISTED_COLUMNS ? [`Only the first ${MAX_LISTED_COLUMNS} columns are listed.`] : [];
  setListItems("table-notes", [...truncationNote, ...(notes ?? [])]);
}
