// The optimizer's controls.
import { createField, createSelect, getById, replaceKeepingFocus } from "../shared/dom.js";
import { getClassCount, OPTIMIZERS, PENALTIES } from "./setup.js";

const SPEEDS = { 5: "Slowest", 25: "Slow", 100: "Normal", 1000: "Fast" };

const toOptions = (/** @type {number[]} */ ...values) => values.map((value) => [String(value), String(value)]);

/** @param {import("./session.js").Session} session */
export function showTrainingControls(session) {
  const { setup } = session.state;
  const isPerceptron = setup.optimizer === "perceptron";
  const isLBFGS = setup.optimizer === "lbfgs";
  const penalty = isPerceptron || (isLBFGS && setup.penalty === "l1") ? "none" : setup.penalty;
  /**
   * @param {string} caption @param {"optimizer" | "rate" | "batch" | "penalty" | "strength" | "speed"} key
   * @param {string[][]} options @param {string | false} [fixedValue] shown, disabled, if the setting does not apply
   */
  const createSetting = (caption, key, options, fixedValue) =>
    createField(caption, createSelect({ id: key, disabled: Boolean(fixedValue) }, options, fixedValue || String({ ...setup, penalty }[key]),
      (value) => session.change({ [key]: typeof setup[key] === "number" ? Number(value) : value })));
  replaceKeepingFocus(getById("training-controls"),
    createSetting("Optimizer", "optimizer", Object.entries(OPTIMIZERS).filter(([key]) => key !== "perceptron" || getClassCount(setup) === 2)),
    createSetting("Learning rate", "rate", toOptions(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3), isLBFGS && "–"),
    createSetting("Batch size", "batch", [...toOptions(1, 4, 8, 16, 32, 64), ["0", "All"]], isPerceptron ? "1" : isLBFGS && "0"),
    createSetting("Penalty", "penalty", Object.entries(PENALTIES).filter(([key]) => key !== "l1" || !isLBFGS), isPerceptron && "none"),
    createSetting("Strength", "strength", toOptions(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1), penalty === "none" && "–"),
    createSetting("Speed", "speed", Object.entries(SPEEDS)));
}
