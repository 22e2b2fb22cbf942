// The controls for the dataset: a synthetic one, or the user's file of points.
import { createSignalFactory } from "../shared/api.js";
import { clearCanvas, redrawOnChange } from "../shared/canvas.js";
import { createElement, createField, createSelect, getById, replaceKeepingFocus, setListItems, setText } from "../shared/dom.js";
import { acceptFiles } from "../shared/files.js";
import { getErrorMessage } from "../shared/format.js";
import { callEngine, encodeBase64 } from "./engine.js";
import { drawPoints } from "./points.js";
import { DATASETS } from "./setup.js";

/** @import {Point, Session} from "./session.js" @import {PointFile} from "./setup.js" */

const MAX_FILE_MEGABYTES = 2;
/** A file with fewer points, such as a truth table, is not split into training and test sets. */
const MIN_POINTS_TO_SPLIT = 20;
const BASE64_LENGTH_PER_POINT = 32;

/** @param {Session} session */
function startDatasetPicker(session) {
  /** @type {Promise<Record<string, Point[]>>} */
  const previews = callEngine("previews", {}).catch(() => ({})); // The first frame reports the same error.
  getById("datasets").append(...Object.entries(DATASETS).map(([data, { title, classCount }]) => {
    const canvas = createElement("canvas");
    redrawOnChange(canvas, async () => {
      const points = (await previews)[data] ?? [];
      const { context, width: size } = clearCanvas(canvas);
      drawPoints(context, points, { size, radius: size / (classCount ? 50 : 26), classCount, outlined: false });
    });
    const radio = createElement("input", { id: `data-${data}`, type: "radio", name: "data", className: "visually-hidden", onchange: () => session.change({ data, file: null }) });
    session.watch(({ setup }) => [setup], ({ setup }) => (radio.checked = setup.data === data && !setup.file));
    return createElement("label", {}, radio, canvas, title);
  }));
}

/** @param {Session} session */
function startFileImport(session) {
  const createSignal = createSignalFactory();
  /** The table behind the current file, for choosing other columns. A reload loses it. @type {{name: string, content: string} | null} */
  let table = null;

  /** @param {Promise<{name: string, content: string}>} source @param {string[]} [columns] x, y and target */
  async function importTable(source, columns) {
    const signal = createSignal();
    try {
      const candidate = await source;
      /** @type {PointFile} */
      const file = await callEngine("import", { table: { ...candidate, columns } });
      if (signal.aborted) return;
      table = candidate;
      session.change(file.points.length < MIN_POINTS_TO_SPLIT * BASE64_LENGTH_PER_POINT ? { file, train: 100 } : { file });
    } catch (error) {
      if (!signal.aborted) session.update({ warning: getErrorMessage(error) });
    }
  }

  /** @param {File} file */
  async function readTable(file) {
    if (file.size > MAX_FILE_MEGABYTES << 20) throw new Error(`${file.name} is larger than the playground's limit of ${MAX_FILE_MEGABYTES} MB.`);
    return { name: file.name, content: await encodeBase64(file) };
  }

  acceptFiles(getById("playground"), getById("points-file", HTMLInputElement), (file) => importTable(readTable(file)));

  session.watch(({ setup, warning }) => [setup.file, warning], ({ setup: { file } }) => {
    getById("points-file-details").hidden = !file;
    if (!file) return;
    const source = table?.name === file.name ? table : null;
    const columns = [file.x.name, file.y.name, file.target.name];
    setText("points-file-name", file.name);
    setListItems("points-file-notes", [...(file.notes ?? []), ...(source ? [] : ["Choose the file again to use other columns."])]);
    replaceKeepingFocus(getById("points-file-columns"), ...["x", "y", "target"].map((role, i) => {
      const options = (role === "target" ? file.targetColumns : file.numericColumns).map((name) => [name, name]);
      // Choosing a column that has another role swaps the two.
      const choose = (/** @type {string} */ name) =>
        source && importTable(Promise.resolve(source), columns.map((other) => (other === name ? columns[i] : other)).with(i, name));
      return createField(role, createSelect({ id: `column-${role}`, disabled: !source }, options, columns[i], choose));
    }));
  });
}

/** @param {Session} session */
export function startDataControls(session) {
  startDatasetPicker(session);
  startFileImport(session);
  for (const key of /** @type {const} */ (["noise", "train"])) {
    const slider = getById(`${key}-slider`, HTMLInputElement);
    slider.oninput = () => session.change({ [key]: slider.valueAsNumber }, key);
    session.watch(({ setup }) => [setup[key]], ({ setup }) => {
      slider.valueAsNumber = setup[key];
      setText(`${key}-value`, `${setup[key]}%`);
    });
  }
  getById("new-sample").onclick = () => session.change({ sample: session.state.setup.sample + 1 });
  getById("new-weights").onclick = () => session.change({ seed: session.state.setup.seed + 1, written: {} });
  getById("clear-added").onclick = () => {
    getById("new-weights").focus();
    session.change({ added: [] });
  };
  session.watch(({ setup }) => [setup], ({ setup }) => {
    getById("noise-field").hidden = setup.file !== null;
    getById("clear-added").hidden = setup.added.length === 0;
    setText("new-sample", setup.file ? "New split" : "New points");
  });
}
