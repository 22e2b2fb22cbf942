// An immutable state object, and watchers that render parts of it.

/** @template {object} State */
export class Store {
  /** @type {(() => void)[]} */
  #watchers = [];

  /** @param {State} state */
  constructor(state) {
    /** @type {Readonly<State>} */
    this.state = state;
  }

  /** Replaces some fields. Watchers run in a microtask, after the caller has finished. @param {Partial<State>} change */
  update(change) {
    this.state = { ...this.state, ...change };
    queueMicrotask(() => this.#watchers.forEach((watcher) => watcher()));
  }

  /**
   * Calls render after an update if any value that select returns has changed, by identity.
   * @param {(state: State) => unknown[]} select @param {(state: State) => void} render
   */
  watch(select, render) {
    /** @type {unknown[] | null} */
    let previous = null;
    this.#watchers.push(() => {
      const current = select(this.state);
      if (previous?.every((value, i) => value === current[i])) return;
      previous = current;
      render(this.state);
    });
  }
}
