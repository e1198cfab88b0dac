// A whole memd client is XADD and XREAD. This one needs no package; any Redis library will do.
//
//   MEMD_REDIS_URL=redis://127.0.0.1:6379 node examples/client.mjs
//   MEMD_REDIS_URL=unix://$HOME/.local/share/memd/redis.sock node examples/client.mjs
import { randomUUID } from "node:crypto";
import { connect } from "node:net";

const prefix = process.env.MEMD_PREFIX ?? "memd";
const redis = await openRedis(new URL(process.env.MEMD_REDIS_URL ?? "redis://127.0.0.1:6379"));

const send = (stream, fields) =>
  redis.call("XADD", `${prefix}:${stream}`, "*", ...Object.entries(fields).flat());

async function ask(fields) {
  const reply_to = randomUUID();
  await send("requests", { ...fields, reply_to });
  const found = await redis.call("XREAD", "BLOCK", 15000, "STREAMS", `${prefix}:replies:${reply_to}`, 0);
  if (!found) throw new Error("no worker answered; start one with `memd serve`");
  const [[, [[, [, , , body]]]]] = found; // One stream, one entry: id, …, body, ….
  const reply = JSON.parse(body);
  if (reply.type === "error") throw new Error(reply.message);
  return reply;
}

const entry = await send("events", { space: "inês", speaker: "Inês", text: "I moved to Évora in May" });
// `after` makes the answer wait for that turn.
const reply = await ask({ space: "inês", query: "Where does Inês live?", after: entry, wait_ms: 10000 });
console.log(reply.context);
redis.close();

// The rest stands in for a Redis library: one command at a time, without TLS.
async function openRedis(url) {
  const socket = connect(
    url.protocol === "unix:" ? decodeURIComponent(url.pathname) : { host: url.hostname, port: url.port || 6379 },
  );
  const chunks = socket[Symbol.asyncIterator]();
  let buffer = Buffer.alloc(0);

  async function fill() {
    const { value, done } = await chunks.next();
    if (done) throw new Error("Redis hung up");
    buffer = Buffer.concat([buffer, value]);
  }

  async function take(length) {
    while (buffer.length < length + 2) await fill();
    const text = buffer.toString("utf8", 0, length);
    buffer = buffer.subarray(length + 2);
    return text;
  }

  async function read() {
    while (!buffer.includes("\r\n")) await fill();
    const line = await take(buffer.indexOf("\r\n"));
    const [kind, rest] = [line[0], line.slice(1)];
    if (kind === "-") throw new Error(rest);
    if (kind !== "$" && kind !== "*") return rest;
    if (rest === "-1") return null;
    if (kind === "$") return take(Number(rest));
    const items = [];
    while (items.length < Number(rest)) items.push(await read());
    return items;
  }

  function call(...words) {
    const strings = words.map((word) => `$${Buffer.byteLength(String(word))}\r\n${word}\r\n`);
    socket.write(`*${words.length}\r\n${strings.join("")}`);
    return read();
  }

  if (url.password) await call("AUTH", url.username || "default", decodeURIComponent(url.password));
  if (url.protocol !== "unix:" && url.pathname.length > 1) await call("SELECT", url.pathname.slice(1));
  return { call, close: () => socket.destroy() };
}
