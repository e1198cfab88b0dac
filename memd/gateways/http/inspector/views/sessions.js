// Every session, the latest first.

import { h } from "../lib/dom.js";
import { clip, count, day } from "../lib/format.js";
import { linkTo } from "../place.js";
import { state } from "../state.js";
import { caption, empty, pager, time, words } from "./parts.js";

const PAGE = 20;
const WINDOW = "Agents in this session get its last turns word for word.";

export const title = "Sessions";

/** An editor names its sessions by UUID, so each comes with the last thing that a user said in it. */
export async function load(space, { cursor }) {
  const { items, next } = await space.page("sessions", { k: PAGE, cursor });
  const withLastWords = async (each) => {
    const filter = { session: each.session, role: "user" };
    return { ...each, said: (await space.page("turns", { k: 1, filter })).items[0]?.text };
  };
  return { items: await Promise.all(items.map(withLastWords)), next };
}

export const draw = ({ items, next }) => [
  items.length ? caption("Latest first") : empty("No sessions here."),
  items.map((each) =>
    h(
      "a.card",
      {
        key: each.session,
        href: linkTo({ space: state.place.space, view: "sessions", session: each.session }),
      },
      h("bdi.text.who", each.session),
      each.said && words(clip(each.said.replace(/\s+/g, " "), 140)),
      extent(each),
    ),
  ),
  pager(next, "Older sessions", "Latest sessions"),
];

export const extent = ({ turns, first, last, live }) =>
  h(
    "span.byline",
    h(
      "span",
      `${count(turns, "turn")}, `,
      time(first),
      day(first) !== day(last) && [" to ", time(last)],
    ),
    live && h("span.badge.new", { title: WINDOW }, "has a window"),
  );
