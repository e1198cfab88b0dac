// Forgetting a subject: find all that names it, tick what should go, and confirm.

import { forgetAll } from "../actions/forget.js";
import { h, onsubmit } from "../lib/dom.js";
import { clip, count } from "../lib/format.js";
import { go } from "../place.js";
import { change, mayWrite, spaceName, state } from "../state.js";
import { badges, button, byline, empty, opens, words } from "./parts.js";

const RELATED = { k: 10, min_score: 0.3, budget: 0 };
const MOST_FOUND = 1000;
// A letter or digit of a script that writes blanks between words.
const LETTER = String.raw`[[\p{L}\p{N}]--[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]]`;

export const title = "Forget";

export function form() {
  const { space, about } = state.place;
  const search = (subject) => {
    if (subject === about) change({ searches: state.searches + 1 });
    else go({ space, view: "forget", about: subject });
  };
  return h(
    "form.field",
    { key: `subject ${space}`, role: "search" },
    onsubmit((fields) => search(fields.about.trim())),
    h("input", {
      name: "about",
      type: "search",
      value: about ?? "",
      "aria-label": "Subject",
      placeholder: "Who or what to forget",
      autocomplete: "off",
    }),
    h("button.primary", "Find"),
  );
}

export async function load(space, { about }, earlier) {
  if (!about) return {};
  if (!earlier) return search(space, about);
  // A search reads the whole space, so after a change only what it found is read again.
  const again = (of, items) =>
    space.find(
      of,
      items.map((each) => each.id),
    );
  return {
    ...earlier,
    notes: await again("notes", earlier.notes),
    turns: await again("turns", earlier.turns),
    related: await again("notes", earlier.related),
  };
}

/** Every text is read: a recall would miss old versions, and turns that have no notes. */
async function search(space, subject) {
  const word = wholeWord(subject);
  const notes = await collect(space.all("notes"), (note) => word.test(note.text));
  const shown = new Set(notes.flatMap((note) => note.turns));
  const turns = await collect(
    space.all("turns"),
    (turn) => !shown.has(turn.id) && (word.test(turn.text) || word.test(turn.speaker ?? "")),
  );
  for (const turn of turns) shown.add(turn.id);
  const near = await space.request("recall", { query: subject, ...RELATED });
  const related = near.notes.filter((note) => !note.turns.some((id) => shown.has(id)));
  return { notes, turns, related, isPartial: Math.max(notes.length, turns.length) === MOST_FOUND };
}

async function collect(items, isWanted) {
  const found = [];
  for await (const item of items) {
    if (isWanted(item) && found.push(item) === MOST_FOUND) break;
  }
  return found;
}

/** Finds Tom, but not the start of tomato. */
function wholeWord(subject) {
  const pattern = subject.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return new RegExp(`(?<!${LETTER})${pattern}(?!${LETTER})`, "iv");
}

const keyOf = (item) => `${item.type} ${item.id}`;
const isTicked = (item) => state.ticked.has(keyOf(item));

function tick(items, isOn) {
  for (const item of items) state.ticked[isOn ? "add" : "delete"](keyOf(item));
  change();
}

export function draw({ notes, turns, related, isPartial }) {
  if (!notes)
    return empty("Find all that memory holds on a subject. Nothing is erased until you confirm.");
  const found = [...notes, ...turns, ...related];
  const ticked = found.filter(isTicked);
  const more = isPartial && h("p.caption", "There may be more. Forget these, then search again.");
  if (!found.length) return more || empty("Nothing here names that, or is near it in meaning.");
  return [
    more,
    group("Notes that name it", notes),
    group("Turns with that name or speaker", turns),
    group("May be related", related),
    mayWrite() &&
      h(
        "div.heading.tally",
        { key: "tally" },
        h("span", { role: "status" }, `${ticked.length} of ${count(found.length, "item")} ticked`),
        button("Forget ticked", () => forgetAll(spaceName(), ticked), {
          class: "danger",
          disabled: !ticked.length,
        }),
      ),
  ];
}

const checkbox = (items) =>
  h("input", {
    type: "checkbox",
    checked: items.every(isTicked),
    onchange: (event) => tick(items, event.target.checked),
  });

const group = (heading, items) =>
  items.length > 0 &&
  h(
    "div.group",
    { key: heading },
    h("h2", h("label.tick", checkbox(items), `${heading} (${items.length})`)),
    h("ul.rows", items.map(row)),
  );

const row = (item) =>
  h(
    "li.line",
    { key: keyOf(item) },
    h(
      "label.tick",
      checkbox([item]),
      h("span", words(clip(item.text, 600)), byline(item, item.type === "note" && badges(item))),
    ),
    item.type === "note" && h("a.button.slight", opens(item), "Open"),
  );
