// The list of lessons, and the text of the open one.
import { createElement, getById, replaceKeepingFocus } from "../shared/dom.js";
import { parseHash } from "./address.js";
import { LESSONS } from "./lessons.js";

/** @param {import("./session.js").Session} session */
export function startLessons(session) {
  const panel = getById("lesson");
  const buttons = LESSONS.map(({ title }, i) => createElement("button",
    { id: `lesson-${i + 1}`, onclick: () => (session.state.setup.lesson === i + 1 ? closeLesson() : openLesson(i + 1)) },
    createElement("b", {}, String(i + 1)), title));
  getById("lesson-list").append(...buttons);

  /** @param {number} lesson from 1 */
  function openLesson(lesson) {
    session.replace({ ...parseHash(LESSONS[lesson - 1].hash).choices, lesson });
  }

  function closeLesson() {
    buttons[session.state.setup.lesson - 1].focus();
    session.change({ lesson: 0 });
  }

  session.watch(({ setup }) => [setup.lesson], ({ setup: { lesson } }) => {
    buttons.forEach((button, i) => (button.ariaPressed = String(i + 1 === lesson)));
    panel.hidden = lesson === 0;
    if (panel.hidden) return;
    const { title, text, task } = LESSONS[lesson - 1];
    const isLast = lesson === LESSONS.length;
    replaceKeepingFocus(panel,
      createElement("div", {},
        createElement("h2", { id: "lesson-title" }, `${lesson}. ${title}`),
        createElement("p", {}, text, " ", createElement("strong", {}, task))),
      createElement("button", { id: "next-lesson", className: "small", onclick: () => (isLast ? closeLesson() : openLesson(lesson + 1)) }, isLast ? "Finish" : "Next lesson"));
    buttons[lesson - 1].scrollIntoView({ block: "nearest", inline: "center" });
  });
}
