// One note in full: why it ranked, what was said around it, its history, links and fields.

import { corrections } from "../actions/correct.js";
import { forgetSession } from "../actions/forget.js";
import { withCode } from "../lib/code.js";
import { h } from "../lib/dom.js";
import { clip, moment, zone } from "../lib/format.js";
import { linkTo } from "../place.js";
import { mayWrite, state } from "../state.js";
import { badges, button, byline, empty, loaded, words } from "../views/parts.js";
import { descend, trail } from "../views/topics.js";
import { turn } from "../views/turn.js";
import { drawLinks, loadLinks } from "./links.js";
import { breakdown } from "./ranking.js";
import { loadVersions, timeline } from "./timeline.js";

const AROUND = 400;
const HEADLINE = 120;

export async function load(space, place) {
  const reply = await space.request("note", { note: place.note });
  const { note } = reply;
  const [[source], { path }, linked, versions] = await Promise.all([
    space.find("turns", note.turns.slice(0, 1)),
    descend(space, note.path),
    loadLinks(space, note),
    loadVersions(space, note),
  ]);
  return { ...reply, source, path, linked, versions };
}

export function draw() {
  const { place } = state;
  if (!place.note) return null;
  const pane = { id: "note", key: place.note, "aria-label": "Note", tabindex: -1 };
  const isGone = state.note.error?.status === 404;
  return h(
    "aside",
    pane,
    h(
      "a.button.close",
      { key: "close", href: linkTo({ ...place, note: null }), "aria-label": "Close" },
      "×",
    ),
    isGone
      ? empty("This note is gone. It was forgotten, or it expired.")
      : loaded(state.note, sections),
  );
}

const section = (title, ...body) => h("section", { key: title }, h("h2", title), body);

function sections(data) {
  const { note, history, path, linked, versions } = data;
  // The figures come from the list, so they are always those of the question that is shown.
  const ranked = state.view.data?.items?.find((each) => each.id === note.id && each.features);
  const keywords = note.keywords.filter((word) => !note.tags.includes(word));
  return [
    h(
      "section",
      h("p.path", trail(path)),
      h(note.text.length > HEADLINE ? "p.lead.long" : "p.lead", words(note.text)),
      byline(note, badges(note)),
      h(
        "p.tags",
        note.tags.map((tag) => h("bdi.tag", tag)),
        keywords.map((word) => h("bdi", word)),
      ),
      corrections(note),
    ),
    section("In conversation", conversation(data)),
    ranked && section("Why it ranked here", breakdown(ranked)),
    section("History", timeline(note, history, versions)),
    linked.length > 0 && section("Links", drawLinks(note, linked)),
    section("Details", fields(note)),
  ];
}

function conversation({ note, before, source, after }) {
  const { space, session } = note;
  const other = (said) => turn(said, words(clip(said.text, AROUND)));
  const until = after.at(-1)?.at;
  return [
    h(
      "ol.around",
      before.map(other),
      source && turn(source, marked(source.text, note.text)),
      after.map(other),
    ),
    h(
      "div.actions",
      h(
        "a.button",
        { href: linkTo({ space, view: "sessions", session, until }) },
        "Read the session",
      ),
      mayWrite() && button("Forget session", () => forgetSession(space, session)),
    ),
  ];
}

function marked(text, part) {
  const start = text.indexOf(part);
  if (start < 0) return words(clip(text, 2 * AROUND));
  const end = start + part.length;
  return h(
    "span.text",
    { dir: "auto" },
    start > AROUND && "…",
    withCode(text, start - AROUND, start),
    h("mark", withCode(text, start, end)),
    withCode(text, end, end + AROUND),
    text.length > end + AROUND && "…",
  );
}

function fields(note) {
  const code = (text) => text && h("code", text);
  const rows = {
    Kind: note.kind,
    Said: `${moment(note.at)} ${zone(note.at)}`,
    Session: h("bdi", note.session),
    Role: note.role,
    File: code(note.source),
    Key: code(note.key),
    Meta: Object.keys(note.meta).length > 0 && code(JSON.stringify(note.meta, null, 2)),
    "Note id": code(note.id),
    "Turn id": code(note.turns[0]),
  };
  return h(
    "dl",
    Object.entries(rows).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}
