// The state of the own-data view, and the actions that change it.
import { createSignalFactory, deleteResource, post, streamJSON } from "../shared/api.js";
import { getErrorMessage } from "../shared/format.js";
import { Store } from "../shared/store.js";

/**
 * @typedef {object} Column as columnDescription in columns.go
 * @property {string} name
 * @property {string} kind
 * @property {string} role
 * @property {string} [reason]
 * @property {string[]} [levels]
 * @property {number} [length]
 * @property {boolean} [ngrams]
 * @property {number} [min]
 * @property {number} [max]
 * @property {number} [missing]
 * @property {string[]} cells
 * @property {string[] | null} conversions
 * @property {string} error
 * @typedef {{format: string, separator?: string, encoding?: string, sheet?: string, header: boolean}} Info
 * @typedef {{info: Info, sheets: string[] | null, rowCount: number, columns: Column[], notes: string[] | null, error: string}} Description
 * @typedef {{reading: Record<string, string | boolean | undefined>, targets: string[], task: string, drop: string[], types: Record<string, string>}} Choices
 * @typedef {{path: string, name: string, choices: Choices, description: Description, describedChoices: Choices}} Table
 * The description is out of date while describedChoices is not choices.
 *
 * @typedef {Record<string, any> & {baseline?: Record<string, number>}} Scores by metric name
 * @typedef {object} Result as trainResult in result.go
 * @property {string} modelId
 * @property {string[]} inputs
 * @property {number} held_out
 * @property {Record<string, Scores>} [scores]
 * @property {{kept: number, points: {epoch: number, train: number, validation?: number}[]}[]} [curves]
 * @property {{name: string, label: string, format: "decimal" | "percentage" | "units"}[]} metrics
 * @property {string[] | null} findings
 * @property {string[] | null} remarks
 * @property {boolean} stopped
 * @property {string} command
 * @typedef {Result & {path: string, table: Table, seconds: number}} Model
 * @typedef {{done: number, memberCount: number, losses: Map<number, number[][]>}} Run losses are [epoch, loss] by member
 *
 * @typedef {object} State
 * @property {Table | null} table
 * @property {boolean} isUploading
 * @property {string} tableError
 * @property {Run | null} run null unless training is in progress
 * @property {string} trainingError
 * @property {Model | null} model only a newer model replaces it
 */

/** @type {Choices} */
export const DEFAULT_CHOICES = { reading: {}, targets: [], task: "", drop: [], types: {} };

/** Returns why training cannot start, or "". @param {State} state */
export function findTrainingBlocker({ table, isUploading, tableError }) {
  if (!table || isUploading) return "Reading the table…";
  if (table.describedChoices !== table.choices) return tableError ? "Resolve the error above." : "Reading the table…";
  if (table.description.error) return "Resolve the error above.";
  if (table.description.columns.some(({ error }) => error)) return "Choose how to read the marked columns.";
  return table.choices.targets.length > 0 ? "" : "Choose the column to predict.";
}

/** @extends {Store<State>} */
export class Session extends Store {
  #createUploadSignal = createSignalFactory();
  #createDescriptionSignal = createSignalFactory();

  constructor() {
    super({ table: null, isUploading: false, tableError: "", run: null, trainingError: "", model: null });
  }

  /** Replaces the table. If the file is rejected, the previous table stays. @param {File} file */
  async open(file) {
    if (this.state.run) return this.update({ tableError: `Training is in progress, so ${file.name} was not opened. Stop the training or wait for it, then choose the file again.` });
    const signal = this.#createUploadSignal();
    this.update({ isUploading: true, tableError: "" });
    let unusedPath = "";
    try {
      const path = (unusedPath = `tables/${await post(`tables?name=${encodeURIComponent(file.name)}`, file, signal)}`);
      const description = await post(`${path}/columns`, DEFAULT_CHOICES, signal);
      this.#createDescriptionSignal(); // aborts a request about the previous table
      unusedPath = this.state.table?.path ?? "";
      const table = { path, name: file.name, choices: DEFAULT_CHOICES, description, describedChoices: DEFAULT_CHOICES };
      this.update({ table, isUploading: false, tableError: "", trainingError: "" });
    } catch (error) {
      if (!signal.aborted) this.update({ isUploading: false, tableError: getErrorMessage(error) });
    }
    if (unusedPath) deleteResource(unusedPath);
  }

  /** Changes the choices at once, and then updates the description. @param {(choices: Choices) => Choices} change */
  async choose(change) {
    if (!this.state.table) return;
    const signal = this.#createDescriptionSignal();
    const table = { ...this.state.table, choices: change(this.state.table.choices) };
    this.update({ table, tableError: "", trainingError: "" });
    try {
      this.update({ table: { ...table, description: await post(`${table.path}/columns`, table.choices, signal), describedChoices: table.choices } });
    } catch (error) {
      if (!signal.aborted) this.update({ tableError: getErrorMessage(error) });
    }
  }

  /** @param {{preset: string, hidden: string, epochs: number | null}} settings */
  async train(settings) {
    const { table } = this.state;
    if (!table || this.state.run || findTrainingBlocker(this.state)) return;
    const start = performance.now();
    /** @type {Run["losses"]} */
    const losses = new Map();
    this.update({ run: { done: 0, memberCount: 0, losses }, trainingError: "", tableError: "" });
    try {
      for await (const { progress, result, error } of streamJSON(`${table.path}/train`, { ...table.choices, ...settings })) {
        if (error) throw new Error(error);
        if (result) {
          if (this.state.model) deleteResource(this.state.model.path);
          const model = { ...result, path: `models/${result.modelId}`, table, seconds: (performance.now() - start) / 1000 };
          return this.update({ model, run: null, tableError: "" });
        }
        const earlier = losses.get(progress.member)?.filter(([epoch]) => epoch !== progress.epoch) ?? [];
        losses.set(progress.member, [...earlier, [progress.epoch, progress.loss]]);
        this.update({ run: { done: progress.done, memberCount: progress.memberCount, losses } });
      }
    } catch (error) {
      this.update({ run: null, trainingError: getErrorMessage(error) });
    }
  }

  stop() {
    post(`${this.state.table?.path}/stop`, null).catch((error) => this.update({ trainingError: getErrorMessage(error) }));
  }
}
