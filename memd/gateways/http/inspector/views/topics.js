// The topic tree. Only the branches on the way to the chosen topic are read.

import { Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { linkTo, topicPath } from "../place.js";
import { state } from "../state.js";

const COLOURS = 8;

export const load = async (space, place) => ({
  space: place.space,
  asked: place.topic,
  ...(await descend(space, topicPath(place))),
});

/** `path` has the topics of `ids` as far as they exist, and `levels` the children on the way. */
export async function descend(space, ids) {
  const levels = await Promise.all([null, ...ids.slice(0, 2)].map((id) => childrenOf(space, id)));
  const path = ids.map((id, depth) => levels[depth]?.find((topic) => topic.id === id));
  return { levels, path: path.includes(undefined) ? path.slice(0, path.indexOf(undefined)) : path };
}

async function childrenOf(space, topic) {
  try {
    return (await space.request("tree", { topic })).topics;
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return [];
    throw error;
  }
}

/** A label may be "subject: its own words", and is empty while a forget is under way. */
const labelOf = (topic) => (topic.label || "…").split(/: (.*)/s);

function linkToTopic(path) {
  const { space, view, q } = state.place;
  const topic = path.map((each) => each.id).join("/");
  return linkTo({ space, view: view === "context" ? view : "notes", topic, q });
}

export function draw() {
  const { place, topics, status } = state;
  const isAll = ["notes", "context"].includes(place.view) && !place.topic;
  return [
    h("h2", "Topics"),
    h(
      "a.all",
      { href: linkToTopic([]), "aria-current": isAll },
      h("span", "All notes"),
      status.data && h("small", number(status.data.notes)),
    ),
    topics.data && branch(topics.data, []),
  ];
}

function branch(tree, above) {
  const rows = tree.levels[above.length].map((topic, index) => {
    const path = [...above, topic];
    const [subject, words] = labelOf(topic);
    const isOpen = topic.level !== "trace" && tree.path[above.length]?.id === topic.id;
    return h(
      "li",
      { key: topic.id },
      !above.length && { "--colour": `var(--c${index % COLOURS})` },
      h(
        `a.${topic.level}`,
        { href: linkToTopic(path), title: `${topic.label}\n${topic.summary}` },
        { "aria-current": topicPath(state.place).at(-1) === topic.id },
        h("span", h("bdi", subject), words && h("bdi.quiet", words)),
        h("small", number(topic.notes)),
      ),
      isOpen && branch(tree, path),
    );
  });
  return h("ul", rows);
}

/** A link to each topic of a path. One that only repeats the label above it is left out. */
export const trail = (path) =>
  path.map((topic, depth) => {
    const [label] = labelOf(topic);
    const isRepeat = depth > 0 && labelOf(path[depth - 1])[0] === label;
    return !isRepeat && h("a", { href: linkToTopic(path.slice(0, depth + 1)) }, h("bdi", label));
  });

export function breadcrumb() {
  const tree = state.topics.data;
  if (!state.place.topic || tree?.asked !== state.place.topic) return null;
  return h(
    "p.path",
    { key: "path" },
    h("a", { href: linkToTopic([]) }, "All notes"),
    trail(tree.path),
  );
}
