// One point's forward and backward pass, as the engine formats them.
import { createSignalFactory } from "../shared/api.js";
import { createElement, getById, replaceKeepingFocus } from "../shared/dom.js";
import { formatNumber, getErrorMessage } from "../shared/format.js";
import { callEngine } from "./engine.js";
import { formatCoordinate } from "./plane.js";
import { isTraining } from "./session.js";
import { getLabels } from "./setup.js";

/**
 * @import {Point, Session, State} from "./session.js"
 * @typedef {{title: string, text?: string[], table?: string[][], align?: string}} Section
 */

/** A table with more rows starts collapsed, and so does a sum with more terms. */
const MAX_EXPANDED_ROWS = 30;
const MAX_EXPANDED_TERMS = 3;

/** @param {string} text */
function createCellContent(text) {
  const termCount = text.split(/ [+-] /).length;
  if (termCount <= MAX_EXPANDED_TERMS) return text;
  return createElement("details", { className: "sum" }, createElement("summary", {}, `a sum of ${termCount} terms`), text);
}

/** @param {string[][]} table with a header row @param {string} align "l" or "r" for each column */
function createTable([header, ...rows], align) {
  const isFormula = header.map((_, i) => i > 0 && align[i] === "l" && rows.some((cells) => /[*(]/.test(cells[i])));
  const createRow = (/** @type {string[]} */ cells, /** @type {"th" | "td"} */ tag) =>
    createElement("tr", { className: cells[0] ? "" : "continued" }, ...cells.map((text, i) => {
      const cell = createElement(tag, { className: align[i] ?? "" }, createCellContent(text));
      cell.classList.toggle("formula", isFormula[i]);
      cell.dataset.label = header[i]; // for cells that wrap below their row on a narrow screen
      return cell;
    }));
  return createElement("div", { className: "scroller", tabIndex: 0 }, createElement("table", { className: "listing" },
    createElement("thead", {}, createRow(header, "th")), createElement("tbody", {}, ...rows.map((cells) => createRow(cells, "td")))));
}

/** @param {Section} section @param {boolean | undefined} isOpen */
function createSection({ title, text = [], table = [], align = "" }, isOpen) {
  return createElement("details", { open: isOpen ?? table.length <= MAX_EXPANDED_ROWS },
    createElement("summary", {}, title), ...text.map((line) => createElement("p", {}, line)), ...(table.length > 0 ? [createTable(table, align)] : []));
}

/** Shows the traced point, and updates it whenever the weights change while training is paused. @param {Session} session */
export function startTrace(session) {
  const panel = getById("trace");
  const createSignal = createSignalFactory();
  /** @type {Point | null} */
  let shownPoint = null;

  function closePanel() {
    getById("plane").focus();
    session.update({ tracedPoint: null });
  }

  /** @param {State} state */
  async function showTrace(state) {
    const { setup, frame, progress, tracedPoint: point } = state;
    const signal = createSignal();
    if (!point) return void (panel.hidden = true);
    if (!frame || isTraining(state)) return;
    if (!frame.points.some(({ x, y, target }) => x === point.x && y === point.y && target === point.target)) return session.update({ tracedPoint: null });
    /** @type {Record<string, Section[]>} */
    const passes = await callEngine("trace", { setup, params: frame.params, point })
      .catch((error) => ({ forward: [{ title: "The point cannot be traced", text: [getErrorMessage(error)] }] }));
    if (signal.aborted) return;

    const wasOpen = new Map([...panel.querySelectorAll("details")].map((details) => [details.firstChild?.textContent, details.open]));
    const labels = getLabels(setup);
    const title = `The point (${formatCoordinate(labels.x, point.x)}, ${formatCoordinate(labels.y, point.y)}) at epoch ${formatNumber(progress.epoch)}`;
    replaceKeepingFocus(panel,
      createElement("div", { className: "heading" }, createElement("h2", {}, title),
        createElement("button", { id: "close-trace", className: "close", ariaLabel: "Close the trace", onclick: closePanel }, "×")),
      createElement("div", { className: "passes" }, ...Object.entries(passes).map(([name, sections]) => createElement("div", {},
        createElement("h3", {}, name === "forward" ? "Forward" : "Backward"), ...sections.map((section) => createSection(section, wasOpen.get(section.title)))))));
    panel.hidden = false;
    if (point !== shownPoint) panel.firstElementChild?.scrollIntoView({ block: "nearest", behavior: "smooth" });
    shownPoint = point;
  }

  panel.onkeydown = ({ key }) => void (key === "Escape" && closePanel());
  session.watch((state) => [state.tracedPoint, isTraining(state) || state.frame], showTrace);
}
