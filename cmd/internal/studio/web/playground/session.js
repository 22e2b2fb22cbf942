// The playground's state, the actions that change it, and the loop that requests frames.
import { getErrorMessage } from "../shared/format.js";
import { Store } from "../shared/store.js";
import { formatHash, parseHash } from "./address.js";
import { callEngine, IS_STATIC } from "./engine.js";
import { applyChange, canKeepWeights, getLayerSizes, getLinkKey, getParameterIndex, resolveSetup } from "./topology.js";

/**
 * @import {Choices, Link, Neuron, Setup} from "./setup.js"
 * @typedef {{x: number, y: number, target: number, test: boolean}} Point
 * @typedef {{loss: number, accuracy?: number}} Score
 * @typedef {object} Frame as in playground/run.go; heatmaps are base64
 * @property {boolean} draft
 * @property {number} epochCount
 * @property {string} outcome
 * @property {number[]} params
 * @property {Score} train
 * @property {Score | null} test
 * @property {string[][]} neurons
 * @property {string[]} outputs
 * @property {Record<string, string>} inputs
 * @property {Point[]} points
 *
 * @typedef {{params: number[] | null, epoch: number, losses: number[][]}} Progress losses are [epoch, training, test]
 * @typedef {object} State
 * @property {Choices} choices
 * @property {Setup} setup resolved from choices; a response for an earlier object is discarded
 * @property {Progress} progress
 * @property {Frame | null} frame null until the engine has rendered this setup
 * @property {boolean} playing
 * @property {string} error stops the frame loop until the next action
 * @property {string} warning about the address or a file
 * @property {Neuron | Link | null} highlighted by the pointer or the focus
 * @property {Point | null} tracedPoint
 */

const MAX_FRAME_EPOCHS = 100;
/** A slower frame trains no more epochs than this one, or each frame would be slower than the last. */
const MAX_FRAME_SECONDS = 1 / 30;
const MAX_LOSS_ENTRIES = 400;

/** @type {Progress} */
const UNTRAINED = { params: null, epoch: 0, losses: [] };

/** @param {State} state */
const hasFinished = ({ frame }) => frame !== null && frame.outcome !== "running";

/** @param {State} state */
export const isTraining = (state) => state.playing && !hasFinished(state);

/** Appends a frame's losses, and downsamples a long list to even spacing. @param {Progress} progress @param {Frame} frame @returns {Progress} */
function recordFrame(progress, frame) {
  const epoch = progress.epoch + frame.epochCount;
  const losses = [...progress.losses.filter((entry) => entry[0] < epoch), [epoch, frame.train.loss, frame.test?.loss ?? 0]];
  const getBucket = (/** @type {number} */ i) => Math.ceil((losses[i]?.[0] / epoch) * (MAX_LOSS_ENTRIES / 2));
  return { params: frame.params, epoch, losses: losses.length > MAX_LOSS_ENTRIES ? losses.filter((_, i) => getBucket(i) !== getBucket(i + 1)) : losses };
}

/** @extends {Store<State>} */
export class Session extends Store {
  // crypto.randomUUID is unavailable on a static host without HTTPS.
  #tabId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #isLooping = false;
  #pendingEpochs = 0;
  /** @type {Promise<unknown> | undefined} */
  #lastResponse;

  constructor() {
    const { choices } = parseHash("");
    super({ choices, setup: resolveSetup(choices), progress: UNTRAINED, frame: null, playing: false, error: "", warning: "", highlighted: null, tracedPoint: null });
  }

  /** Loads the current history entry. An entry from a link or a typed address has no state, only a fragment. */
  restoreFromHistory() {
    const { choices: current, setup, progress } = this.state;
    const parsed = parseHash(location.hash);
    /** @type {{choices: Choices, progress?: Progress}} */
    const saved = history.state ?? { choices: (location.hash || "#") === formatHash(setup) ? current : parsed.choices };
    this.pause();
    this.#load(saved.choices, saved.progress ?? (JSON.stringify(saved.choices) === JSON.stringify(current) ? progress : UNTRAINED));
    if (!history.state) this.update({ warning: parsed.warnings.join(" ") });
    history.replaceState({ choices: saved.choices }, "", formatHash(this.state.setup));
  }

  /**
   * Applies a change as a new history entry, so that Back undoes it.
   * @param {Partial<Choices>} change @param {string} [mergeKey] consecutive changes with one key share an entry
   */
  change(change, mergeKey) {
    const { choices: previous, setup, progress } = this.state;
    const choices = applyChange(previous, change);
    this.#commit(choices, progress.epoch > 0 && canKeepWeights(setup, resolveSetup(choices)) ? progress : UNTRAINED, mergeKey);
  }

  /** Replaces all choices, paused at epoch 0. @param {Choices} choices */
  replace(choices) {
    this.pause();
    this.#commit(choices, UNTRAINED);
  }

  /** Sets a weight now, and also as its initial value. @param {Link} link @param {number} value */
  setWeight(link, value) {
    const key = getLinkKey(this.state.setup, link);
    this.change({ written: { ...this.state.choices.written, [key]: value } }, key);
    const { progress, setup } = this.state;
    if (progress.params) this.update({ progress: { ...progress, params: progress.params.with(getParameterIndex(getLayerSizes(setup), link), value) } });
  }

  reset() {
    this.pause();
    this.#load(this.state.choices, UNTRAINED);
  }

  play() {
    if (hasFinished(this.state)) this.reset();
    this.#pendingEpochs = 1;
    this.update({ playing: true, error: "" });
    this.#runFrameLoop();
  }

  pause() {
    this.#pendingEpochs = 0;
    this.update({ playing: false });
  }

  step() {
    this.#pendingEpochs = this.state.playing ? 1 : this.#pendingEpochs + 1;
    this.update({ playing: false, error: "" });
    this.#runFrameLoop();
  }

  /** Waits until the state includes the frame in flight, which still trains after a pause. */
  async waitForFrame() {
    await this.#lastResponse;
  }

  /** @param {Choices} choices @param {Progress} progress @param {string} [mergeKey] */
  #commit(choices, progress, mergeKey) {
    const isMerged = mergeKey !== undefined && mergeKey === history.state?.mergeKey;
    if (!isMerged) history.replaceState({ choices: this.state.choices, progress: this.state.progress }, "");
    this.#load(choices, progress);
    history[isMerged ? "replaceState" : "pushState"]({ choices, mergeKey }, "", formatHash(this.state.setup));
  }

  /** @param {Choices} choices @param {Progress} progress */
  #load(choices, progress) {
    this.update({ choices, setup: resolveSetup(choices), progress, frame: null, error: "", warning: "", highlighted: null });
    queueMicrotask(() => this.#runFrameLoop()); // The action may still update the progress.
  }

  // Sends one request at a time, and at most one per animation frame. Watchers run after the next
  // request has been sent, so the engine computes a frame while the page draws the previous one.
  async #runFrameLoop() {
    if (this.#isLooping) return;
    this.#isLooping = true;
    for (let previousTime = performance.now(); !this.state.error; ) {
      const { setup, progress, frame } = this.state;
      const [now, training] = [performance.now(), isTraining(this.state)];
      if (training) this.#pendingEpochs += setup.speed * Math.min((now - previousTime) / 1000, MAX_FRAME_SECONDS);
      previousTime = now;
      // A setup's first frame has 0 epochs, and so includes the points.
      const epochCount = frame && !hasFinished(this.state) ? Math.floor(Math.min(this.#pendingEpochs, MAX_FRAME_EPOCHS)) : 0;
      const needsFrame = epochCount > 0 || !frame || (frame.draft && !training);
      if (!needsFrame && !training) break;
      this.#pendingEpochs -= epochCount;
      const draft = IS_STATIC && training;
      const request = needsFrame && callEngine("frame", { tabId: this.#tabId, setup, params: progress.params, epochCount, draft });
      const response = Promise.allSettled([request, new Promise(requestAnimationFrame)]);
      this.#lastResponse = response;
      const [result] = await response;
      if (!needsFrame || setup !== this.state.setup) continue;
      if (result.status === "rejected") this.update({ error: getErrorMessage(result.reason), playing: false });
      else this.#acceptFrame({ ...frame, ...result.value, draft });
    }
    this.#isLooping = false;
  }

  /** @param {Frame} frame */
  #acceptFrame(frame) {
    // After the perceptron rule fails, training resumes with the next change.
    const playing = this.state.playing && ["running", "not separated"].includes(frame.outcome);
    if (frame.outcome !== "running") this.#pendingEpochs = 0;
    this.update({ frame, playing, progress: recordFrame(this.state.progress, frame) });
  }
}
