// The dialog that edits one neuron: its activation, and the weight of each incoming link.
import { createElement, createSelect, getById, replaceKeepingFocus } from "../shared/dom.js";
import { ACTIVATIONS } from "./setup.js";
import { getLayerSizes, getLinkKey, getNeuronName, getParameterIndex } from "./topology.js";

/** @import {Session} from "./session.js" @import {Link, Neuron} from "./setup.js" */

export class Inspector {
  #session;
  #dialog = getById("inspector", HTMLDialogElement);
  /** @type {Neuron} */
  #neuron = { layer: 0, neuron: 0 };
  /** @type {{link: Link, input: HTMLInputElement}[]} */
  #rows = [];
  #trainedNote = createElement("p", { id: "trained-note", className: "hint" },
    "The address keeps a typed weight as an initial weight. It does not keep the trained ones: download the model for those.");

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    session.watch(({ frame }) => [frame], () => this.#showWeights());
    session.watch(({ setup }) => [String([setup.inputs, getLayerSizes(setup)])], () => this.#dialog.close());
    this.#dialog.addEventListener("keydown", ({ key }) => key === "Escape" && this.#close());
    addEventListener("popstate", () => this.#dialog.close());
    addEventListener("pointerdown", ({ target }) => this.#dialog.contains(/** @type {Node} */ (target)) || this.#dialog.close());
  }

  /** @param {Neuron | Link} target */
  open(target) {
    const { layer, neuron } = (this.#neuron = target);
    const { setup } = this.#session.state;
    const sources = [...Array(getLayerSizes(setup)[layer]).keys(), -1];
    this.#rows = [];
    replaceKeepingFocus(this.#dialog,
      createElement("div", { className: "heading" },
        createElement("h3", { id: "inspector-title" }, getNeuronName(setup, target)),
        ...(layer < setup.layers.length ? [this.#createActivationSelect()] : []),
        createElement("button", { id: "close-inspector", className: "close", ariaLabel: "Close", onclick: () => this.#close() }, "×")),
      createElement("div", { className: "weights" },
        ...["From", "Weight", "Cut"].map((text) => createElement("span", { className: "caption" }, text)),
        ...sources.flatMap((source) => this.#createRow({ layer, neuron, source }))),
      this.#trainedNote);
    this.#dialog.show();
    this.#showWeights();
    this.#position();
    if ("source" in target) this.#rows[target.source].input.select();
  }

  #getNode() {
    return getById(`neuron-${this.#neuron.layer}-${this.#neuron.neuron}`);
  }

  #close() {
    this.#dialog.close();
    this.#getNode().focus();
  }

  /** Positions the dialog within the card, to the neuron's right if it fits, so that the incoming links stay visible. */
  #position() {
    const card = /** @type {HTMLElement} */ (this.#dialog.parentElement).getBoundingClientRect();
    const node = this.#getNode().getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = this.#dialog;
    const left = node.right + width + 20 < card.right ? node.right + 12 : node.left - width - 12;
    this.#dialog.style.left = `${Math.max(left - card.left, 8)}px`;
    this.#dialog.style.top = `${Math.max(Math.min(node.top - card.top - 16, card.height - height - 8), 8)}px`;
  }

  #createActivationSelect() {
    const session = this.#session;
    const { layer, neuron } = this.#neuron;
    return createSelect({ id: "neuron-activation", ariaLabel: "Activation" }, Object.entries(ACTIVATIONS), session.state.setup.layers[layer][neuron], (activation) => {
      const { layers } = session.state.setup;
      session.change({ layers: layers.with(layer, layers[layer].with(neuron, activation)) });
    });
  }

  /** @param {Link} link */
  #createRow(link) {
    const session = this.#session;
    const { setup, choices } = session.state;
    const name = link.source < 0 ? "bias" : getNeuronName(setup, { layer: link.layer - 1, neuron: link.source });
    const key = getLinkKey(setup, link);
    const isCut = choices.cuts.includes(key);
    const input = createElement("input", { id: `weight-${link.source}`, type: "number", step: "any", ariaLabel: `Weight from ${name}`, disabled: isCut });
    input.oninput = () => {
      input.dataset.filled = "true";
      if (Number.isFinite(Math.fround(input.valueAsNumber))) session.setWeight(link, input.valueAsNumber);
    };
    const checkbox = createElement("input", { id: `cut-${link.source}`, type: "checkbox", ariaLabel: `Cut the link from ${name}`, checked: isCut });
    checkbox.onchange = () => {
      const otherCuts = session.state.choices.cuts.filter((other) => other !== key);
      input.disabled = checkbox.checked;
      session.change({ cuts: checkbox.checked ? [...otherCuts, key] : otherCuts });
    };
    this.#rows.push({ link, input });
    return [createElement("span", {}, name), input, link.source < 0 ? createElement("span") : checkbox];
  }

  #showWeights() {
    const { frame, setup, progress } = this.#session.state;
    this.#trainedNote.hidden = progress.epoch === 0;
    if (!frame || !this.#dialog.open) return;
    for (const { link, input } of this.#rows) {
      const hasFocus = input === document.activeElement;
      if (hasFocus && input.dataset.filled) continue;
      input.value = String(Number(frame.params[getParameterIndex(getLayerSizes(setup), link)].toPrecision(3)));
      input.dataset.filled = "true";
      if (hasFocus) input.select(); // The frame arrived after the focus did, so the next key must replace this value.
    }
  }
}
