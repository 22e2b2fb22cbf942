// The training form, with its progress bar and loss curves.
import { redrawOnChange } from "../shared/canvas.js";
import { drawLosses } from "../shared/chart.js";
import { getById, setText } from "../shared/dom.js";
import { findTrainingBlocker } from "./session.js";

/** @import {Series} from "../shared/chart.js" @import {Session, State} from "./session.js" */

/** Returns the model if it was trained on the current table and choices. @param {State} state */
export const getCurrentModel = ({ model, table }) => (model?.table.path === table?.path && model?.table.choices === table?.choices ? model : null);

/** @param {State} state @returns {Series[]} */
function getSeries(state) {
  if (state.run) return [...state.run.losses.values()].map((points) => ({ kind: "train", points }));
  const model = getCurrentModel(state);
  return (model?.curves ?? []).flatMap(({ points, kept }) => /** @type {Series[]} */ ([
    { kind: "train", points: points.map((point) => [point.epoch, point.train]) },
    { kind: "test", bestEpoch: kept, points: points.map((point) => [point.epoch, point.validation ?? 0]) },
  ]).slice(0, model?.held_out ? 2 : 1));
}

/** @param {State} state */
function describeStatus(state) {
  const { run, trainingError } = state;
  const model = getCurrentModel(state);
  if (run) return run.memberCount > 1 ? `Training network ${run.losses.size} of ${run.memberCount}…` : "Training…";
  if (trainingError) return "";
  return findTrainingBlocker(state) || (model ? `${model.stopped ? "Stopped after" : "Trained in"} ${model.seconds.toFixed(1)} s.` : "Ready to train.");
}

/** @param {State} state */
function showTraining(state) {
  const { run, trainingError } = state;
  const series = getSeries(state);
  // Unlike disabled, aria-disabled keeps the keyboard focus, so a repeated Enter cannot reach Stop.
  getById("train").ariaDisabled = String(run !== null || findTrainingBlocker(state) !== "");
  getById("stop").ariaDisabled = String(run === null);
  getById("progress", HTMLProgressElement).value = run?.done ?? Number(getCurrentModel(state)?.stopped === false);
  getById("held-out-key").hidden = !series.some(({ kind }) => kind === "test");
  setText("train-status", describeStatus(state));
  setText("train-error", trainingError);
  drawLosses(getById("curves", HTMLCanvasElement), series);
}

/** @param {Session} session */
export function startTrainingPanel(session) {
  getById("train-form").onsubmit = (event) => {
    event.preventDefault();
    session.train({
      preset: getById("preset", HTMLSelectElement).value,
      hidden: getById("hidden", HTMLInputElement).value.trim(),
      epochs: getById("epochs", HTMLInputElement).valueAsNumber || null,
    });
  };
  getById("stop").onclick = () => session.state.run && session.stop();
  redrawOnChange(getById("curves"), () => showTraining(session.state));
  session.watch((state) => [state], showTraining);
}
