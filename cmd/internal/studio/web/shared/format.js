// Numbers and errors as text.

/** Cached by significant digits, because construction is slow and charts format in every frame. @type {Intl.NumberFormat[]} */
const formats = [];

/** @param {number} value @param {number} [digits] significant digits; the integer part is never rounded */
export function formatNumber(value, digits = 4) {
  const maximumSignificantDigits = Math.min(Math.max(digits, Math.trunc(Math.abs(value)).toString().length), 21);
  return (formats[maximumSignificantDigits] ??= new Intl.NumberFormat("en", { maximumSignificantDigits })).format(value);
}

/** @param {number} fraction */
export const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

/** @param {number} count @param {string} noun */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));
