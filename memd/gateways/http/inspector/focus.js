// Where the keyboard and the scroll bars are left after a drawing.

import { linkTo } from "./place.js";

const find = (selector) => document.querySelector(selector);
const linkOf = (note) => find(`[data-note="${CSS.escape(note)}"]`);

/** What had the focus when the dialog opened, and the regions around it. */
let beforeDialog = [];

/** Runs `draw`, which takes the page from the place `from` to the place `to`. */
export function keepingFocus(from, to, draw) {
  const [held, oldDialog] = [holders(document.activeElement), find("dialog")];
  const inLine = find(".line:has(:focus-visible) [data-note]")?.dataset.note;
  draw();
  const dialog = find("dialog");

  if (linkTo({ ...from, note: null }) !== linkTo({ ...to, note: null })) {
    for (const each of document.querySelectorAll("main, #view")) each.scrollTop = 0;
  }
  if (dialog) {
    if (!oldDialog) beforeDialog = held;
    if (dialog !== oldDialog) dialog.showModal();
    else if (!dialog.contains(document.activeElement)) dialog.querySelector("button").focus();
  } else if (to.note && to.note !== from.note) {
    find("#note")?.focus();
  } else if (from.note && !to.note && held.some((each) => each.id === "note")) {
    (linkOf(from.note) ?? find("#results"))?.focus();
  } else if (inLine && document.activeElement === document.body && linkOf(inLine)) {
    // A line that is pinned or retired moves to another group, and the keyboard goes with it.
    linkOf(inLine).focus();
  } else if (oldDialog || document.activeElement === document.body) {
    const kept = (oldDialog ? beforeDialog : held).find((each) => each.isConnected);
    kept?.focus({ preventScroll: true });
  }
}

function holders(element) {
  if (!element || element === document.body) return [];
  return [element, ...holders(element.parentElement.closest("[tabindex]"))];
}
