// What several views show: who said something, their words, a note in a list, a pane's state.

import { Outage } from "../lib/api.js";
import { withCode } from "../lib/code.js";
import { h } from "../lib/dom.js";
import { clip, moment, zone } from "../lib/format.js";
import { linkTo } from "../place.js";
import { state } from "../state.js";

const nameOf = ({ source, speaker, role, agent }) =>
  source ?? speaker ?? (role === "assistant" && agent ? agent : role);

export const time = (at) =>
  h("time", { datetime: at, title: `${moment(at)} ${zone(at)}` }, moment(at));

export function byline(said, ...more) {
  const name = nameOf(said);
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 200);
  return h(
    "span.byline",
    h("span.avatar", { "--hue": hue, "aria-hidden": true }, [...name][0].toUpperCase()),
    h("bdi.who", name),
    time(said.at),
    said.agent && said.agent !== name && h("span", "via ", h("bdi", said.agent)),
    more,
  );
}

export const words = (text) => h("span.text", { dir: "auto" }, withCode(text));

export const badges = (note) => [
  note.pinned && h("span.badge.pinned", "pinned"),
  note.outdated && h("span.badge.old", note.superseded_by ? "superseded" : "retired"),
  note.links.some((link) => link.kind === "updates") && h("span.badge.new", "update"),
  note.turns.length > 1 &&
    h(
      "span.badge",
      note.key ? `in ${note.turns.length} versions` : `said ${note.turns.length} times`,
    ),
  note.generated && h("span.badge", "generated"),
];

export const toNote = (id) => ({ href: linkTo({ ...state.place, note: id }) });

/** The link that opens a note from a list, and has the focus again when it closes. */
export const opens = (note) => ({
  ...toNote(note.id),
  "data-note": note.id,
  "aria-current": note.id === state.place.note,
});

export const card = (note, reasons) =>
  h(
    note.outdated ? "a.card.outdated" : "a.card",
    { key: note.id, ...opens(note) },
    byline(note, badges(note)),
    words(clip(note.text, 400)),
    reasons,
  );

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", key: label, onclick, ...attributes }, label);

export const empty = (...text) => h("p.empty", text);
export const caption = (...text) => h("p.caption", text);

/** Links to the next page of a list, and back to its first. */
export function pager(next, older, newest) {
  const { place } = state;
  const to = (fields, label) =>
    h("a.button", { key: label, href: linkTo({ ...place, ...fields }) }, label);
  const links = [
    next && to({ cursor: next }, older),
    (place.cursor || place.until) && to({ cursor: null, until: null }, newest),
  ];
  return links.some(Boolean) && h("div.actions.pager", links);
}

/** What `draw` makes of a loader's data, or why there is none. */
export function loaded({ data, error }, draw) {
  if (data) return draw(data);
  if (!error) return h("p.empty.loading", "Loading…");
  return empty(error instanceof Outage ? "This will appear when memd answers." : error.message);
}
