// Finding the code in what somebody wrote, whether or not they marked it, to show it as code.

import { h } from "./dom.js";

const FENCE_OPENS = /^[ \t]*(`{3,}|~{3,}(?!~))(?![^`\n]*`)(?:[\w+#-]{0,12}\r?\n)?/;
// A note may end in the middle of a fenced block.
const FENCE_CLOSES = "(?:\\n?^[ \\t]*\\1[`~]*[ \\t\\r]*$|(?!.))";
const FENCED = new RegExp(`${FENCE_OPENS.source}(.*?)${FENCE_CLOSES}`, "dgms");

// Only so much of a line or a word is looked at, which bounds the time that the patterns take.
const LONGEST = 200;

const anyOf = (...patterns) => new RegExp(patterns.map((each) => each.source).join("|"));

const CODE_LINE = anyOf(
  /^(\$|>>>) [^\s\d]|^#!\/|^#include /,
  /[{[]$|[)\]}];$|^[)\]}]+[,;]?$|^[{[]".*[}\]],?$|^"[^"]+": |^<\/?[a-z][^>]*>(.*>)?$/,
  /^((export|const|let|var) )*[a-zA-Z_$][\w.$[\]"']* ?[-+*:]?= ?\S+( \S+){0,2}$|^(const|let|var) .*=/,
  /^(await |return )?[\w.$]+\(.*\)$|^(async )?(def|fn|func|function) \w+\(|^class \w+[(:]/,
  /^import [\w.]+( as \w+)?;?$|^import .* from ["']|^from [\w.]+ import /,
  /^(SELECT .+ FROM|INSERT INTO|UPDATE \S+ SET|DELETE FROM|(CREATE|ALTER|DROP) (TABLE|INDEX)) /,
  /^Traceback \(|^File ".+", line \d|^at .+:\d+\)?$|^[\w.]+(Error|Exception): /,
  /^\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d/,
);
const OPENS_BLOCK = /^(if|elif|else|for|while|with|try|except)\b.*:$/;
const INDENTED = /^(\t| {2})\s*(?![-*•] |\d+[.)] )\S/;

const CODE_WORD = anyOf(
  /^--[a-z][\w-]+|^\$[A-Z_{]|^[a-zA-Z_][\w.-]*=\S/,
  /^(~|\.\.?)?\/[\w.-]+\/|^(~|\.\.?)\/\w|^[\w.-]+\/[\w./-]*\.[a-z]{1,5}(:\d+)*$/,
  /^[\w.-]+\.(py|[jt]sx|ts|rs|go|java|rb|sh|sql|json|toml|ya?ml|md|css|html|lock)$|^[a-z][\w.-]*\.js$/,
  /^[\w.:]*[a-zA-Z\d]_[a-zA-Z\d][\w.:]*(\(.*\))?$|^[\w.:]+\(\)$|^\w+\.[\w.]+\(.*\)$/,
  /^[a-z]{2,}([A-Z][a-z]+)+(\(.*\))?$/,
);
// A span between backticks, or a word without the punctuation around it.
const SPAN_OR_WORD = /`([^`\n]+)`|[\w$~./-](?:[!#-'*-_a-~]|\([^\s()`]*\))*/g;

/**
 * A text's stretches of code, in order. Each takes the place of `outer`, and shows `inner`, which
 * is without the backticks.
 */
function* findCode(text) {
  let position = 0;
  for (const { indices } of text.matchAll(FENCED)) {
    yield* inLines(text.slice(position, indices[0][0]), position);
    yield block(indices[2], indices[0]);
    position = indices[0][1];
  }
  yield* inLines(text.slice(position), position);
}

const block = (inner, outer = inner) => ({ tag: "code.block", inner, outer });

function* inLines(text, offset) {
  const lines = text.split("\n");
  let [position, run] = [offset, null];
  for (const [index, line] of lines.entries()) {
    const [start, bare] = [position, line.trim()];
    position += line.length + 1;
    if (!bare) continue;
    if (isCodeLine(bare, lines[index + 1] ?? "") || (run && INDENTED.test(line))) {
      run = [run?.[0] ?? start, start + line.length];
      continue;
    }
    if (run) yield block(run);
    run = null;
    yield* inProse(line, start);
  }
  if (run) yield block(run);
}

const isCodeLine = (line, next) =>
  line.length <= LONGEST &&
  !line.includes("`") &&
  (CODE_LINE.test(line) || (OPENS_BLOCK.test(line) && INDENTED.test(next)));

function* inProse(line, offset) {
  for (const match of line.matchAll(SPAN_OR_WORD)) {
    const start = offset + match.index;
    if (match[1]) {
      const end = start + match[0].length;
      yield { tag: "code", inner: [start + 1, end - 1], outer: [start, end] };
    } else if (match[0].length <= LONGEST) {
      const word = match[0].replace(/[.,;:!?'*]+$/, "");
      const span = [start, start + word.length];
      if (CODE_WORD.test(word)) yield { tag: "code", inner: span, outer: span };
    }
  }
}

/** The text between `from` and `to` as children for `h`. What is around them tells what is code. */
export function withCode(text, from = 0, to = text.length) {
  const cut = (start, end) => text.slice(Math.max(start, from), Math.min(end, to));
  const parts = [];
  let [position, followsBlock] = [0, false];
  // A block has margins, which stand for the blank lines around it.
  const prose = (end, leadsToBlock) => {
    const words = followsBlock ? cut(position, end).trimStart() : cut(position, end);
    return leadsToBlock ? words.trimEnd() : words;
  };
  for (const { tag, inner, outer } of findCode(text.slice(0, to + LONGEST))) {
    parts.push(prose(outer[0], tag !== "code"), cut(...inner) && h(tag, cut(...inner)));
    [position, followsBlock] = [outer[1], tag !== "code"];
  }
  return [...parts, prose(to, false)];
}
