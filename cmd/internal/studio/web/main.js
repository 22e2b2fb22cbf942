// Starts both views, and shows the one that the address selects.
import { IS_STATIC } from "./playground/engine.js";
import { startPlayground } from "./playground/view.js";
import { getById } from "./shared/dom.js";

const playground = startPlayground();
if (!IS_STATIC) (await import("./table/view.js")).startTable();

function showCurrentView() {
  const current = location.hash === "#own-data" && !IS_STATIC ? "table" : "playground";
  for (const view of ["playground", "table"]) {
    getById(view).hidden = view !== current;
    getById(`to-${view}`).ariaCurrent = view === current ? "page" : null;
  }
  if (current === "playground") playground.restoreFromHistory();
  else playground.pause();
}

getById("unstarted").remove();
addEventListener("popstate", showCurrentView);
showCurrentView();
