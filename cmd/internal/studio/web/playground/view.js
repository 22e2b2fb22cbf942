// Assembles the playground, and shows its status, scores and downloads.
import { redrawOnChange } from "../shared/canvas.js";
import { drawLosses } from "../shared/chart.js";
import { getById, setText } from "../shared/dom.js";
import { saveFile } from "../shared/files.js";
import { formatNumber, formatPercent, getErrorMessage } from "../shared/format.js";
import { formatHash } from "./address.js";
import { showTrainingControls } from "./controls.js";
import { startDataControls } from "./data.js";
import { callEngine, decodeBase64 } from "./engine.js";
import { Inspector } from "./inspector.js";
import { startLessons } from "./lesson-panel.js";
import { Network } from "./network.js";
import { Plane } from "./plane.js";
import { isTraining, Session } from "./session.js";
import { INPUTS } from "./setup.js";
import { startTrace } from "./trace.js";

/** @import {State} from "./session.js" */

/** @type {Record<string, string>} */
const OUTCOME_MESSAGES = {
  separated: "The perceptron found a line that classifies every training point correctly, so it has nothing more to learn.",
  "not separated": "The perceptron found no line that separates these points. This is the best one that it tried.",
  converged: "L-BFGS has converged: it can lower the loss no further.",
  finished: "Training reached the playground's limit of a million epochs.",
};

/** @param {State} state */
function showStatus(state) {
  const { error, warning, frame } = state;
  getById("play").ariaLabel = isTraining(state) ? "Pause" : "Play";
  getById("status").classList.toggle("error", Boolean(error || warning));
  getById("playground").classList.toggle("unrendered", error !== "" && !frame);
  if (frame || error) getById("loading").hidden = true;
  setText("status", (error || warning).replace(/^training/, "Training") || (OUTCOME_MESSAGES[frame?.outcome ?? ""] ?? ""));
}

/** @param {State} state */
function showScores({ frame, progress }) {
  if (!frame) return;
  setText("epoch", formatNumber(progress.epoch));
  const kinds = /** @type {const} */ (["train", "test"]);
  for (const kind of kinds) {
    const { loss, accuracy } = frame[kind] ?? {};
    setText(`${kind}-loss`, loss === undefined ? "–" : loss < 1e4 ? loss.toFixed(3) : loss.toExponential(1));
    setText(`${kind}-accuracy`, accuracy === undefined ? "–" : formatPercent(accuracy));
  }
  const series = kinds.map((kind, i) => ({ kind, points: progress.losses.map((entry) => [entry[0], entry[i + 1]]) }));
  drawLosses(getById("losses", HTMLCanvasElement), series.filter(({ kind }) => frame[kind]));
}

/** States what the address and the model file omit. @param {State} state */
function showSharingNote({ setup, progress }) {
  const omitted = [...(progress.epoch > 0 ? ["the trained weights"] : []), ...(setup.file ? ["your file's points"] : [])];
  const derivedInputs = setup.inputs.filter((key) => key !== "x" && key !== "y").map((key) => INPUTS[key]);
  setText("sharing-note", [
    `The address holds this setup${omitted.length > 0 ? `, but not ${omitted.join(" or ")}` : ""}.`,
    derivedInputs.length > 0 ? `The model also takes ${derivedInputs.join(", ")} as input; the points file has those columns.` : "",
  ].join(" "));
  getById("to-playground", HTMLAnchorElement).href = formatHash(setup);
}

/** @param {Session} session @param {"model" | "points"} method @param {string} name */
async function downloadFile(session, method, name) {
  await session.waitForFrame();
  const { setup, progress } = session.state;
  try {
    saveFile(new Blob([decodeBase64(await callEngine(method, { setup, params: progress.params }))]), name);
  } catch (error) {
    session.update({ warning: getErrorMessage(error) });
  }
}

export function startPlayground() {
  const session = new Session();
  const inspector = new Inspector(session);
  new Plane(session);
  new Network(session, (target) => inspector.open(target));
  startTrace(session);
  startDataControls(session);
  startLessons(session);

  getById("play").onclick = () => (isTraining(session.state) ? session.pause() : session.play());
  getById("step").onclick = () => session.step();
  getById("reset").onclick = () => session.reset();
  getById("download-network").onclick = () => downloadFile(session, "model", "playground.lamina");
  getById("download-points").onclick = () => downloadFile(session, "points", "points.csv");

  redrawOnChange(getById("losses"), () => showScores(session.state));
  session.watch(({ frame }) => [frame], showScores);
  session.watch(({ frame, playing, error, warning }) => [frame?.outcome, playing, error, warning], showStatus);
  session.watch(({ setup, progress }) => [setup, progress.epoch > 0], showSharingNote);
  session.watch(({ setup }) => [setup], () => showTrainingControls(session));
  return session;
}
