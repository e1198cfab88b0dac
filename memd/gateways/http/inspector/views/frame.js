// The page around the views: the header, the question, the tabs and the three columns.

import { Outage } from "../lib/api.js";
import { h, onsubmit } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import * as detail from "../note/detail.js";
import { go, linkTo } from "../place.js";
import { change, mayWrite, spaceName, state } from "../state.js";
import * as context from "./context.js";
import * as conversation from "./conversation.js";
import * as notes from "./notes.js";
import { button, loaded } from "./parts.js";
import * as profile from "./profile.js";
import * as sessions from "./sessions.js";
import * as subject from "./subject.js";
import * as topics from "./topics.js";
import { welcome } from "./welcome.js";

/** As in style.css: below this width an open note covers the rest. */
export const NARROW = matchMedia("(width < 1150px)");

/** A view has a `title`, `load(space, place, earlier)` and `draw(data)`. */
const TABS = new Map(Object.entries({ profile, notes, context, sessions, forget: subject }));

const tabAt = (place) => (TABS.has(place.view) ? place.view : "profile");

export const viewAt = (place) =>
  place.view === "sessions" && place.session ? conversation : TABS.get(tabAt(place));

export const brand = () =>
  h("h1", h("img", { src: "inspector/icon.svg", alt: "", width: 26, height: 26 }), "memd");

export function page() {
  const { place, status, spaces } = state;
  const [view, outage] = [viewAt(place), findOutage()];
  const covered = { inert: Boolean(place.note) && NARROW.matches };
  const isEmpty = status.data?.turns === 0 && !status.data.backlog;
  return [
    h(
      "header",
      covered,
      button("Skip to the list", () => document.getElementById("results").focus(), {
        class: "skip",
      }),
      brand(),
      spaces.data && spaceChoice(spaces.data.names),
      spaces.data && !mayWrite() && h("span.badge.read-only", "read-only"),
      h("div", { id: "counts", key: "counts" }, status.data && counts(status.data)),
      health(outage),
    ),
    h(
      "div",
      { id: "outage", key: "outage", role: "alert" },
      outage && `${outage.message} What you see may be out of date. The page keeps trying.`,
    ),
    h(
      "main",
      { "data-view": tabAt(place) },
      h(
        "nav",
        { id: "topics", key: spaceName(), "aria-label": "Topics", tabindex: -1 },
        covered,
        topics.draw(),
      ),
      h(
        "div",
        { id: "view" },
        covered,
        view === subject ? subject.form() : question(),
        tabs(),
        h(
          "section",
          { id: "results", "aria-label": view.title, tabindex: -1 },
          view.takesQuestion && topics.breadcrumb(),
          isEmpty ? welcome() : loaded(spaces.data ? state.view : spaces, view.draw),
        ),
      ),
      detail.draw(),
    ),
    notice(),
    state.dialog?.(),
  ];
}

/** The first sign of trouble from any call, so that "live" never stands beside a failure. */
function findOutage() {
  if (state.status.error instanceof Outage) return state.status.error;
  if (state.status.data?.worker === false) return new Outage("No worker is running.");
  const errors = [state.spaces, state.view, state.topics, state.note].map((each) => each.error);
  return errors.find((error) => error instanceof Outage);
}

function health(outage) {
  const where = { id: "health", key: "health", role: "status" };
  if (outage) return h("div.down", where, "unavailable");
  return h("div.live", where, state.status.data && "live");
}

function spaceChoice(names) {
  const [chosen, { view }] = [spaceName(), state.place];
  return h(
    "select",
    { id: "space", "aria-label": "Space", value: chosen },
    { onchange: (event) => go({ space: event.target.value, view }) },
    [...new Set([...names, chosen])].map((name) => h("option", { key: name, value: name }, name)),
  );
}

const counts = (status) => [
  h("span", count(status.notes, "note")),
  h("span", count(status.turns, "turn")),
  status.backlog > 0 && h("span.busy", `${number(status.backlog)} waiting`),
  status.dead > 0 && h("span.busy", count(status.dead, "dead letter")),
];

function question() {
  const { space, topic, note, q } = state.place;
  const view = viewAt(state.place).takesQuestion ? state.place.view : "notes";
  const ask = (text) => go({ space, view, topic, note, q: text.trim() });
  return h(
    "form.field",
    { key: `question ${space}`, role: "search" },
    onsubmit((fields) => ask(fields.q)),
    h("input", {
      name: "q",
      type: "search",
      value: q ?? "",
      "aria-label": "Question",
      placeholder: "Ask a question",
      autocomplete: "off",
      oninput: (event) => void (q && !event.target.value && ask("")),
    }),
    h("button.primary", "Recall"),
  );
}

function tabs() {
  const { space, topic, q } = state.place;
  const offered = [...TABS].filter(([, view]) => view !== subject || mayWrite());
  const links = offered.map(([name, view]) =>
    h(
      "a",
      { href: linkTo({ space, view: name, ...(view.takesQuestion && { topic, q }) }) },
      { "aria-current": name === tabAt(state.place) && "page" },
      view.title,
    ),
  );
  return h("nav", { id: "tabs", "aria-label": "Views" }, links);
}

function notice() {
  const { text, isProblem, undo } = state.notice ?? {};
  return h(
    isProblem ? "div.problem" : "div",
    { id: "notice", key: "notice", role: "status" },
    text && [
      h("span", text),
      undo && button("Undo", undo),
      button("Dismiss", () => change({ notice: null })),
    ],
  );
}
