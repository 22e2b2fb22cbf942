// DOM helpers. Strings always become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} [properties]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function getById(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (element);
}

/**
 * Replaces an element's children, and moves the focus to the new element with the same id.
 * @param {HTMLElement} parent
 * @param {...(Node | string)} children
 */
export function replaceKeepingFocus(parent, ...children) {
  const focusedId = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...children);
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

/**
 * A selected value that is not among the options is appended to them.
 * @param {Partial<HTMLSelectElement>} properties
 * @param {string[][]} options pairs of value and label
 * @param {string} selected
 * @param {(value: string) => void} onChange
 */
export function createSelect(properties, options, selected, onChange) {
  const allOptions = options.some(([value]) => value === selected) ? options : [...options, [selected, selected]];
  const select = createElement("select", properties, ...allOptions.map(([value, label]) => new Option(label, value, false, value === selected)));
  select.onchange = () => onChange(select.value);
  return select;
}

/** @param {Node | string} caption @param {HTMLElement} control */
export function createField(caption, control) {
  return createElement("label", { className: "field" }, createElement("span", { className: "caption" }, caption), control);
}

/** Skips equal text, which avoids a layout and a repeated screen reader announcement. @param {string} id @param {string} text */
export function setText(id, text) {
  const element = getById(id);
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} id @param {string[] | null | undefined} items */
export function setListItems(id, items) {
  getById(id).replaceChildren(...(items ?? []).map((item) => createElement("li", {}, item)));
}
