// The controls for how a file is split into rows and columns.
import { createField, createSelect, getById, replaceKeepingFocus } from "../shared/dom.js";
import { DEFAULT_CHOICES } from "./session.js";

/** @import {Session, Table} from "./session.js" */

const SEPARATORS = Object.entries({ ",": "Comma", ";": "Semicolon", tab: "Tab", "|": "Vertical bar", ":": "Colon", space: "Spaces", none: "None" });
const YES_OR_NO = Object.entries({ true: "Yes", false: "No" });
const ENCODINGS = Object.entries({
  "utf-8": "UTF-8", "utf-16le": "UTF-16LE", "utf-16be": "UTF-16BE",
  "windows-1252": "Western", "iso-8859-15": "Western", macintosh: "Western", "windows-1250": "Central European", "iso-8859-2": "Central European",
  "windows-1251": "Cyrillic", "koi8-r": "Cyrillic", "koi8-u": "Cyrillic", ibm866: "Cyrillic", "iso-8859-5": "Cyrillic",
  "windows-1253": "Greek", "iso-8859-7": "Greek", "windows-1254": "Turkish", "windows-1255": "Hebrew", "windows-1256": "Arabic",
  "windows-1257": "Baltic", "windows-1258": "Vietnamese", "windows-874": "Thai", shift_jis: "Japanese", "euc-jp": "Japanese",
  gbk: "Simplified Chinese", gb18030: "Simplified Chinese", big5: "Traditional Chinese", "euc-kr": "Korean",
}).map(([name, label]) => [name, name.startsWith("utf") ? label : `${name} (${label})`]);

/** @param {Session} session @param {Table} table @param {boolean} disabled */
export function showReadingControls(session, { choices, description: { info, sheets } }, disabled) {
  /** @param {string} caption @param {string} key @param {string[][]} options @param {unknown} detected the value that was read with */
  const createControl = (caption, key, options, detected) => {
    const selected = String(choices.reading[key] ?? "");
    const label = options.find(([value]) => value === String(detected))?.[1];
    const automatic = ["", label && !selected && info.format ? `Auto: ${label}` : "Auto"];
    // The columns may have other names afterward, so their choices are reset.
    return createField(caption, createSelect({ id: key, disabled }, [automatic, ...options], selected, (value) =>
      session.choose(({ reading }) => ({ ...DEFAULT_CHOICES, reading: { ...reading, [key]: options === YES_OR_NO && value ? value === "true" : value || undefined } }))));
  };
  const format = sheets ? "xlsx" : info.format || "csv"; // The format is unknown if the file could not be opened.
  const controls = [
    format === "xlsx" && createControl("Sheet", "sheet", (sheets ?? []).map((name) => [name, name]), info.sheet),
    ["csv", "json", "jsonl"].includes(format) && createControl("Encoding", "encoding", ENCODINGS, info.encoding),
    format === "csv" && createControl("Separator", "separator", SEPARATORS, info.separator === "\t" ? "tab" : info.separator),
    ["csv", "xlsx"].includes(format) && createControl("Header", "header", YES_OR_NO, info.header),
    format === "csv" && createControl("Quoted cells", "quotes", YES_OR_NO, undefined),
  ].filter((control) => control !== false);
  replaceKeepingFocus(getById("reading"), ...controls);
  getById("reading").hidden = controls.length === 0;
}
