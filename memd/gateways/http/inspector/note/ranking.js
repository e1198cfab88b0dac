// Why a note has its rank. Features are named `family.feature`, and their parts add up.

import { h } from "../lib/dom.js";
import { FAMILIES, FEATURES } from "./features.js";

const REASONS_IN_LIST = 4;
const COLOURS = 14;

const colourOf = (family) => ({
  "--colour": `var(--c${Math.max(Object.keys(FAMILIES).indexOf(family), 0) % COLOURS})`,
});
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);

/** Largest first, without those that would be shown as zero. */
const telling = (parts) =>
  parts.filter(({ value }) => Math.abs(value) >= 0.005).sort((a, b) => b.value - a.value);

function families(note) {
  const parts = Object.entries(note.features).map(([name, value]) => ({ name, value }));
  const sums = [...Map.groupBy(parts, ({ name }) => name.split(".")[0])].map(([name, members]) => ({
    name,
    value: members.reduce((total, { value }) => total + value, 0),
    members: telling(members),
  }));
  return telling(sums);
}

/** One bar for a list, as long as the score and divided among the families that raised it. */
export function summary(note) {
  const gains = families(note).filter(({ value }) => value > 0);
  const total = gains.reduce((sum, { value }) => sum + value, 0);
  const segments = gains.map(({ name, value }) =>
    h("i", colourOf(name), { "--share": (value / total) * note.score }),
  );
  const legend = gains
    .slice(0, REASONS_IN_LIST)
    .map(({ name }) => h("span", colourOf(name), { title: FAMILIES[name] }, name));
  return h(
    "span.why",
    h("b.score", note.score.toFixed(2)),
    h("span.stack", segments),
    h("span.legend", legend),
  );
}

/** Every family's part, for and against. Each opens to show its features. */
export function breakdown(note) {
  const all = families(note);
  const largest = Math.max(...all.map(({ value }) => Math.abs(value)));
  const family = ({ name, value, members }) =>
    h(
      "details",
      { key: name },
      colourOf(name),
      h(
        "summary",
        h("span", h("b", name), ": ", h("span.meaning", FAMILIES[name])),
        h("span.bar", h(value < 0 ? "i.against" : "i", { "--share": Math.abs(value) / largest })),
        h("span.part", signed(value)),
      ),
      members.map((each) =>
        h(
          "p",
          { title: each.name },
          h("span", FEATURES[each.name] ?? h("code", each.name)),
          h("span.part", signed(each.value)),
        ),
      ),
    );
  return h("div.breakdown", all.map(family));
}
