// Correcting, pinning, retiring and restoring a note. Each acts in the note's own space.

import { newId, Space } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { KEPT_OF_NOTE, KEPT_OF_TURN, KINDS } from "../shared.js"; // app.py makes it.
import { mayWrite, refresh } from "../state.js";
import { button } from "../views/parts.js";
import { openDialog, reporting } from "./dialog.js";
import { forgetAll } from "./forget.js";

/** The buttons for a note, if the token may use them. */
export function corrections(note) {
  if (!mayWrite()) return null;
  const { pinned, outdated } = note;
  return h(
    "div.actions",
    { role: "group", "aria-label": `Change “${clip(note.text, 60)}”` },
    !outdated && button("Correct", () => correct(note)),
    (pinned || !outdated) &&
      button(pinned ? "Unpin" : "Pin", () => toggle(note, "pin", !pinned), { key: "pin" }),
    button(outdated ? "Restore" : "Retire", () => toggle(note, "outdated", !outdated), {
      key: "retire",
    }),
    button("Forget", () => forgetAll(note.space, [note])),
  );
}

const DONE = {
  pin: { true: "Pinned. It leads every context.", false: "Unpinned." },
  outdated: { true: "Retired. It is kept as history.", false: "Restored." },
};

function toggle(note, field, value) {
  return reporting(async () => {
    await new Space(note.space).send([{ type: "mark", note: note.id, [field]: value }]);
    refresh({ notice: { text: DONE[field][value], undo: () => toggle(note, field, !value) } });
  });
}

function correct(note) {
  // Sending the same words again after a failure must not store them twice.
  const ids = new Map();
  async function run({ text, kind }) {
    const space = new Space(note.space);
    const words = text.replaceAll("\r\n", "\n").trim();
    if (!words) throw new Error("Write what is true instead, or retire the note.");
    if (words !== note.text.trim()) {
      if (!ids.has(words)) ids.set(words, newId());
      await replace(space, note, { id: ids.get(words), text: words, kind: kind || null });
    } else if (kind && kind !== note.kind) {
      await space.send([{ type: "mark", note: note.id, kind }]);
    } else {
      throw new Error("Change its words or its kind first.");
    }
    refresh({ dialog: null, notice: { text: "Corrected." } });
  }
  const kinds = [
    !note.kind && h("option", { value: "" }, "unknown"),
    KINDS.map((kind) => h("option", kind)),
  ];
  openDialog({
    title: "Correct this note",
    body: [
      h(
        "label",
        "What is true instead",
        h("textarea", { name: "text", rows: 4, dir: "auto", value: note.text }),
      ),
      h("label", "Kind", h("select", { name: "kind", value: note.kind ?? "" }, kinds)),
      h("p.quiet", "The old words are kept as history. To erase them, forget the note."),
    ],
    cancel: "Cancel",
    confirm: { label: "Save", style: "primary", run },
  });
}

/** As `memd correct` does: from the same speaker, and found by the same filters. */
async function replace(space, note, fields) {
  const [turn] = await space.find("turns", [note.turns[0]]);
  // Under a key, the text would take the place of the key's whole turn.
  const key = note.key && (await isWholeTurn(space, note)) ? note.key : null;
  const { timeZone: zone } = Intl.DateTimeFormat().resolvedOptions();
  const pick = (from, names) => Object.fromEntries(names.map((name) => [name, from?.[name]]));
  const same = { ...pick(note, KEPT_OF_NOTE), ...pick(turn, KEPT_OF_TURN), key, pin: note.pinned };
  // A document that memd 0.1.0 imported has no `source`.
  if (note.key === note.session && note.meta.folder) same.source ??= note.key;
  if (same.source) same.meta = { ...same.meta, correction: true };
  const event = { ...same, ...fields, zone, notes: true, replaces: [note.id] };
  const [stored] = await space.send([event]);

  // Only a user undoes a mark by saying its note again, but choosing its words here should too.
  const made = await space.find("notes", stored.notes);
  const retired = made.filter((each) => each.outdated && !each.superseded_by);
  await space.send(retired.map((each) => ({ type: "mark", note: each.id, outdated: false })));
}

async function isWholeTurn(space, note) {
  for await (const other of space.all("notes", { ids: [note.turns[0]] })) {
    if (other.id !== note.id && !other.generated) return false;
  }
  return true;
}
