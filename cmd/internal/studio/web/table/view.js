// Assembles the own-data view, which goes from a dropped file to a trained model.
import { deleteResource } from "../shared/api.js";
import { getById, setText } from "../shared/dom.js";
import { acceptFiles } from "../shared/files.js";
import { formatCount } from "../shared/format.js";
import { showColumns } from "./columns.js";
import { showReadingControls } from "./reading.js";
import { showModel, showModelSource } from "./results.js";
import { Session } from "./session.js";
import { startTrainingPanel } from "./training.js";
import { showWhatIf } from "./whatif.js";

/** @import {State} from "./session.js" */

/** @param {State} state */
function showFile({ table, isUploading, tableError }) {
  const error = tableError || (table?.description.error ?? "");
  getById("table").ariaBusy = String(isUploading || (table?.choices !== table?.describedChoices && !tableError));
  if (error && error !== getById("table-error").textContent) queueMicrotask(() => getById("table-error").scrollIntoView({ block: "nearest" }));
  setText("table-error", error);
  if (!table) return;
  const { rowCount, columns } = table.description;
  getById("table").classList.add("loaded");
  getById("workbench").hidden = columns.length === 0;
  setText("file-name", table.name);
  setText("file-facts", rowCount ? `${formatCount(rowCount, "row")}, ${formatCount(columns.length, "column")}` : "");
}

export function startTable() {
  const session = new Session();
  acceptFiles(getById("table"), getById("file", HTMLInputElement), (file) => session.open(file));
  startTrainingPanel(session);
  session.watch(({ table, isUploading, tableError }) => [table, isUploading, tableError], showFile);
  // Rebuilding the controls would close an open list, so only a new description does it.
  session.watch(({ table, run }) => [table?.description, run === null], ({ table, run }) => {
    if (!table) return;
    showReadingControls(session, table, run !== null);
    showColumns(session, table, run !== null);
  });
  session.watch(({ model }) => [model], ({ model }) => {
    if (!model) return;
    getById("results").hidden = false;
    showModel(model);
    showWhatIf(model);
  });
  session.watch(({ model, table }) => [model, table], showModelSource);
  addEventListener("pagehide", ({ persisted }) => {
    for (const resource of [session.state.table, session.state.model]) if (resource && !persisted) deleteResource(resource.path);
  });
}
