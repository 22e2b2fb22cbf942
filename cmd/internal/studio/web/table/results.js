// A trained model's scores, downloads and report.
import { getBlob } from "../shared/api.js";
import { createElement, getById, setListItems, setText } from "../shared/dom.js";
import { saveFile } from "../shared/files.js";
import { formatCount, formatNumber, formatPercent, getErrorMessage } from "../shared/format.js";
import { getCurrentModel } from "./training.js";

/** @import {Model, Scores, State} from "./session.js" */

const FORMATTERS = { percentage: formatPercent, units: formatNumber, decimal: (/** @type {number} */ value) => value.toFixed(3).replace("-0.000", "0.000") };

const ARTIFACTS = [
  ["model", "Model", ".lamina"], ["distilled", "Distilled model", "-distilled.lamina"],
  ["onnx", "ONNX export", ".onnx"], ["config", "Config", ".yaml"], ["report", "Report", ".html"],
];

/** @param {string} title @param {Scores} scores @param {Model["metrics"]} metrics */
function createMetricGroup(title, scores, metrics) {
  const tiles = metrics.filter(({ name }) => typeof scores[name] === "number").map(({ name, label, format }) => {
    const baseline = scores.baseline?.[name];
    return createElement("div", {},
      createElement("span", { className: "caption" }, label), createElement("strong", {}, FORMATTERS[format](scores[name])),
      createElement("span", { className: "hint" }, baseline === undefined ? "" : `baseline ${FORMATTERS[format](baseline)}`));
  });
  return createElement("section", {}, createElement("h3", {}, title), createElement("div", { className: "metrics" }, ...tiles));
}

/** @param {Model} model */
function showScores({ scores = {}, metrics, held_out: heldOutCount, stopped, findings, remarks }) {
  getById("metrics").replaceChildren(...Object.values(scores).flatMap((targetScores) => {
    /** @type {(Scores & {by: string, columns: string[]})[]} */
    const unseen = Array.isArray(targetScores.unseen) ? targetScores.unseen : [];
    return [
      createMetricGroup(heldOutCount ? `On ${formatCount(heldOutCount, "held-out row")}` : "On the training rows, which overstates the score on new rows", targetScores, metrics),
      ...unseen.map((entry) => createMetricGroup(entry.by === "time" ? `On later rows, by ${entry.columns.join(", ")}` : `On new values of ${entry.columns.join(", ")}`, entry, metrics)),
    ];
  }));
  const stoppedWarning = "Training was stopped, so this model is uncalibrated and has no held-out scores. The report scores it on its training rows, which overstates it.";
  setListItems("findings", [...(stopped ? [stoppedWarning] : []), ...(findings ?? [])]);
  setListItems("remarks", stopped ? ["The command below trains to the end."] : ["The baseline ignores the inputs.", ...(remarks ?? [])]);
}

/** @param {Model} model */
function showDownloads({ path, table }) {
  const stem = table.name.replace(/\.[^.]*$/, "");
  setText("download-error", "");
  getById("downloads").replaceChildren(...ARTIFACTS.map(([artifact, title, extension]) => {
    const caption = createElement("small", {}, stem + extension);
    const button = createElement("button", { id: `download-${artifact}`, className: artifact === "model" ? "primary" : "" }, title, caption);
    button.onclick = async () => {
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true";
      caption.textContent = "Preparing…";
      setText("download-error", "");
      await getBlob(`${path}/${artifact}`).then((file) => saveFile(file, stem + extension), (error) => setText("download-error", getErrorMessage(error)));
      button.ariaDisabled = null;
      caption.textContent = stem + extension;
    };
    return button;
  }));
}

/** @param {string} command */
function showCommand(command) {
  const element = getById("command");
  element.replaceChildren(...command.split(/( )/).map((word) => (word.startsWith("-") ? createElement("span", {}, word) : word)));
  setText("copy", "Copy");
  getById("copy").onclick = () => navigator.clipboard.writeText(command).then(() => setText("copy", "Copied"), () => getSelection()?.selectAllChildren(element));
}

/** @param {string} url */
function showReport(url) {
  // A new iframe, because changing src would add an entry to the browser's history.
  const iframe = createElement("iframe", { id: "report", title: "Report", src: url });
  iframe.sandbox.add("allow-same-origin");
  getById("report-status").hidden = false;
  iframe.onload = () => {
    getById("report-status").hidden = true;
    const root = iframe.contentDocument?.documentElement;
    if (root) new ResizeObserver(() => requestAnimationFrame(() => (iframe.style.height = `${root.offsetHeight}px`))).observe(root);
  };
  getById("report").replaceWith(iframe);
}

/** @param {Model} model */
export function showModel(model) {
  showScores(model);
  showDownloads(model);
  showCommand(model.command);
  showReport(`api/${model.path}/report`);
  getById("downloads").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

/** @param {State} state */
export function showModelSource(state) {
  if (!state.model) return;
  const { name, choices } = state.model.table;
  const staleNote = getCurrentModel(state) ? "" : " It was trained before your latest changes above, and stays until you train another.";
  setText("model-source", `Predicts ${choices.targets[0]} from ${name}.${staleNote}`);
}
