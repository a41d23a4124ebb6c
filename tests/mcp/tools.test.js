// `annals mcp`, as the official client meets it.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { Claude } from "../browser/support/history.js";

const BINARY = resolve(process.env.ANNALS ?? fileURLToPath(new URL("../../target/debug/annals", import.meta.url)));
const MAX_REPLY_BYTES = 22_000;
const TOKEN = ["ghp", "R4nd0mT0kenV4lueF0rTest1ngPurp0ses9x"].join("_");
const LONG = `${'購物車 "quoted"\n'.repeat(4000)}the very end`;
const CODE = "def total(cart):\n    return sum(item.price for item in cart)\n";

const home = realpathSync(mkdtempSync(join(tmpdir(), "annals-mcp-")));
const shop = join(home, "shop");
const env = { HOME: home, TZ: "UTC", PATH: process.env.PATH, ANNALS_PG_BIN: process.env.ANNALS_PG_BIN ?? "" };
const annals = (...words) => promisify(execFile)(BINARY, words, { cwd: home, env });
const clients = [];
const protocolErrors = [];
let client;

function append(relative, text) {
  mkdirSync(dirname(join(home, relative)), { recursive: true });
  appendFileSync(join(home, relative), text);
}

function record(session) {
  append(session.path, session.rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
}

async function connect(...flags) {
  const connected = new Client({ name: "test", version: "1" });
  connected.onerror = (error) => protocolErrors.push(error);
  clients.push(connected);
  await connected.connect(new StdioClientTransport({ command: BINARY, args: ["mcp", ...flags], cwd: home, env }));
  return connected;
}

async function call(name, args = {}, through = client) {
  const { isError, content } = await through.callTool({ name, arguments: args });
  assert.ok(!isError, content[0].text);
  assert.ok(Buffer.byteLength(content[0].text) <= MAX_REPLY_BYTES);
  return JSON.parse(content[0].text);
}

/** Every reply, got by doing what each one's `more` says. */
async function replies(name, args) {
  const reply = await call(name, args);
  if (!reply.more) return [reply];
  const [, key, value] = reply.more.match(/Call again with (\w+)=(.+)\.$/);
  return [reply, ...(await replies(name, { ...args, [key]: JSON.parse(value) }))];
}

async function refusal(name, args) {
  const { isError, content } = await client.callTool({ name, arguments: args });
  assert.ok(isError, content[0].text);
  return content[0].text;
}

before(async () => {
  append(".annals/settings.jsonc", JSON.stringify({ "privacy.offlineMode": true, "database.idleMinutes": 5 }));
  const file = join(shop, "cart.py");
  append("shop/cart.py", `${CODE}# A remark that a person added\n`);
  const cart = new Claude("cart", { project: shop }).prompt("Total the walrus cart");
  cart.call(["Write", { file_path: file, content: CODE }]).result("Created", { type: "create", filePath: file, content: CODE, structuredPatch: [] });
  record(cart.reply("Done", [1000, 200]));
  const busy = new Claude("busy").at("2026-03-03T10:00:00Z").prompt("Build").bash("make", LONG);
  for (let n = 0; n < 60; n++) busy.bash("ls", `needle ${n} ${"filler ".repeat(100)}`);
  record(busy);
  record(new Claude("leak").at("2026-03-04T10:00:00Z").prompt(`Log in with ${TOKEN}`).bash(`login ${TOKEN}`, "ok"));
  client = await connect();
});

after(async () => {
  await Promise.all(clients.map((one) => one.close()));
  await annals("db", "stop");
  rmSync(home, { recursive: true });
  assert.deepEqual(protocolErrors, []);
});

test("the tools are few, read-only and briefly described", async () => {
  const { tools } = await client.listTools();
  assert.equal(client.getServerVersion().name, "annals");
  assert.deepEqual(tools.map((tool) => tool.name), ["search", "list_sessions", "read_steps", "read_step", "blame", "usage", "limits", "brief", "digest", "review"]);
  assert.ok(tools.every((tool) => tool.annotations.readOnlyHint && tool.description.length < 160));
  assert.deepEqual(tools[0].inputSchema.required, ["query"]);
  assert.equal(tools[0].inputSchema.properties.since.type, "string");
  assert.ok(JSON.stringify(tools).length < 6000);
});

test("a hit leads to its step", async () => {
  const { hits } = await call("search", { query: "WALRUS", in: "prompts", project: "shop", agent: null, since: "" });
  assert.deepEqual(hits.map((hit) => [hit.step, hit.snippet]), [[1, "Total the walrus cart"]]);
  const { steps } = await call("read_steps", { session: hits[0].session, limit: 1 });
  assert.deepEqual(steps, [{ step: 1, at: "2026-03-02 10:00", kind: "prompt_submitted", text: "Total the walrus cart" }]);
});

test("search takes words in any order and form, unless it is to be exact", async () => {
  const { hits } = await call("search", { query: "carts walrsu" });
  assert.deepEqual([hits[0].snippet, hits[0].score > 0], ["Total the walrus cart", true]);
  assert.deepEqual(await call("search", { query: "cart walrus", exact: true }), { hits: [] });
  const steps = (await replies("search", { query: "filler needles", session: "busy", limit: 25 })).flatMap((reply) => reply.hits);
  assert.equal(new Set(steps.map((hit) => hit.step)).size, 60);
});

test("following `more` gives everything once", async () => {
  const hits = (await replies("search", { query: "needle", exact: true, limit: 25 })).flatMap((reply) => reply.hits);
  assert.deepEqual(hits.map((hit) => Number(hit.snippet.match(/needle (\d+)/)[1])), Array.from({ length: 60 }, (_, n) => 59 - n));

  const sessions = (await replies("list_sessions", { limit: 1, until: "2026-03-03" })).flatMap((reply) => reply.sessions);
  assert.deepEqual(sessions.map((session) => session.title), ["Build", "Total the walrus cart"]);

  const pages = await replies("read_steps", { session: "busy", limit: 100_000 });
  const steps = pages.flatMap((reply) => reply.steps);
  assert.ok(pages.length > 1 && steps[2].cut);
  assert.deepEqual(steps.map((step) => step.step), Array.from({ length: 123 }, (_, n) => n + 1));

  assert.equal((await replies("read_step", { session: "busy", step: 3 })).map((part) => part.text).join(""), LONG);
});

test("usage agrees with the command line", async () => {
  const pages = await replies("usage", { by: "day", limit: 1 });
  const report = JSON.parse((await annals("usage", "--by", "day", "--json")).stdout);
  assert.deepEqual(pages.flatMap((page) => page.rows).map((row) => [row.day, row.tokens]), report.rows.map((row) => [row.day, row.tokens]));
  assert.deepEqual([pages[0].totals.tokens.input, pages[0].totals.cost_usd], [1000, report.totals.cost_usd]);
});

test("blame tells an agent's lines from a person's, within recorded projects only", async () => {
  const { runs } = await call("blame", { path: join(shop, "cart.py") });
  assert.deepEqual(runs.map((run) => [run.from, run.to, run.prompt]), [[1, 2, "Total the walrus cart"], [3, 3, undefined]]);
  writeFileSync(join(home, "diary.txt"), "private\n");
  assert.doesNotMatch(await refusal("blame", { path: join(home, "diary.txt") }), /private/);
});

test("review says how a commit was made, and the list and blame narrow to it", async () => {
  const git = (...words) => promisify(execFile)("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", ...words], { cwd: shop, env });
  await git("init", "-b", "main");
  await git("add", ".");
  await git("commit", "-m", "Total the cart");
  const commit = (await git("rev-parse", "HEAD")).stdout.trim();
  const { review } = await call("review", { project: shop });
  assert.match(review, /2 by agents, 1 by no recorded agent[^]*Total the walrus cart/);
  for (const filter of [{ commit }, { file: "cart.py" }]) {
    assert.deepEqual((await call("list_sessions", filter)).sessions.map((session) => session.title), ["Total the walrus cart"]);
  }
  assert.deepEqual((await call("blame", { path: shop })).files, [{ name: "cart.py", lines: 3, agent_lines: 2 }]);
  assert.match(await refusal("review", { project: shop, target: "--all" }), /is not a revision/);
  assert.match(await refusal("review", { project: home }), /recorded project/);
});

test("secrets are masked unless the server was started to reveal them", async () => {
  const revealing = await connect("--reveal");
  for (const [name, args] of [
    ["search", { query: "Log in" }],
    ["read_steps", { session: "leak" }],
    ["read_step", { session: "leak", step: 2 }],
  ]) {
    assert.ok(!JSON.stringify(await call(name, args)).includes(TOKEN.slice(10, 30)), name);
    assert.ok(JSON.stringify(await call(name, args, revealing)).includes(TOKEN), name);
  }
  assert.ok(!JSON.stringify([await call("list_sessions"), await call("usage", { by: "session" })]).includes(TOKEN.slice(10, 30)));
  const guess = { query: `${TOKEN.slice(0, 6)}[a-z]`, regex: true };
  assert.deepEqual((await call("search", guess)).hits, []);
  assert.notDeepEqual((await call("search", guess, revealing)).hits, []);
  assert.match(await refusal("search", { query: "Log in", reveal: true }), /no argument `reveal`/);
});

test("a wrong call is told what to do, and the server carries on", async () => {
  assert.match(await refusal("search", {}), /missing field `query`/);
  assert.match(await refusal("search", { query: "a", since: "soon" }), /`since`/);
  assert.match(await refusal("search", { query: "a", cursor: "1" }), /`cursor`/);
  assert.match(await refusal("list_sessions", { title: "a\0" }), /NUL/);
  assert.match(await refusal("usage", { by: "colour" }), /takes hour, block, day, /);
  assert.match(await refusal("read_steps", { session: "x".repeat(50_000) }), /^No session matches .{1,300}$/);
  assert.match(await refusal("read_step", { session: "cart", step: 99 }), /no step 99/);
  await assert.rejects(client.callTool({ name: "forget", arguments: {} }), /No such tool/);
  assert.deepEqual(await call("search", { query: "nowhere at all" }), { hits: [] });
});

test("new history is picked up once the last import is a minute old", async () => {
  record(new Claude("late").prompt("A narwhal"));
  utimesSync(join(home, ".annals", "last-import"), 0, 0);
  assert.equal((await call("search", { query: "narwhal" })).hits.length, 1);
});

test("limits give the current block where the vendor has no figure", async () => {
  const session = new Claude("lately").at(new Date(Date.now() - 60_000).toISOString());
  record(session.prompt("Go on").reply("Done", [1000, 200]));
  await annals("import");
  const { limits } = await call("limits");
  assert.deepEqual(limits.map((it) => [it.agent, it.window_minutes, it.estimated, it.used_percent]), [["claude-code", 300, true, undefined]]);
  assert.equal((await call("usage", { by: "hour" })).rows[0].hour, "2026-03-02 10:00");
  assert.match(await refusal("limits", { agent: "codex" }), /takes none/);
});
