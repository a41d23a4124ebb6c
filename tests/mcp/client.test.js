// The built-in agent as a client of servers that are built on the official SDK.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { Annals } from "../browser/support/annals.js";
import { eventually } from "../browser/support/expect.js";
import { call, modelFor } from "../browser/support/model.js";

const GREETER = fileURLToPath(new URL("greeter.js", import.meta.url));
const annals = new Annals();
const shop = join(annals.home, "shop");
const greets = ["near__greet", "far__greet", "near__wipe"].map((tool) => call(`mcp__${tool}`, { name: "Ada" }));
const { requests } = modelFor(annals, { greets });
after(() => annals.stop());

function write(relative, value) {
  const path = join(annals.home, relative);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify(value));
}

function run(...words) {
  const running = annals.runWith({ OPENAI_API_KEY: "dummy-key-0123456789" }, "run", "--folder", shop, ...words);
  running.child.stdin.end();
  return running;
}

const lentTools = () => requests.at(-1).tools.map((tool) => tool.function.name).filter((name) => name.startsWith("mcp__"));

test("servers lend their tools over stdio and HTTP", async (context) => {
  const far = spawn(process.execPath, [GREETER, "http"], { stdio: ["pipe", "pipe", "inherit"] });
  context.after(() => far.stdin.end());
  const [url] = await once(createInterface(far.stdout), "line");
  write(".annals/mcp.json", {
    mcpServers: {
      near: { command: process.execPath, args: [GREETER], env: { GREETING: "hello" } },
      far: { url, headers: { "x-greeting": "hail" } },
      broken: { command: "/nowhere/server" },
    },
  });
  const allow = ["mcp__near__greet", "mcp__far__greet"];
  write("shop/.annals/permissions.json", { allow });
  write(".annals/trust.json", { [shop]: allow });

  assert.match((await run("#greets")).stderr, /The MCP server broken is unavailable/);
  const results = requests.at(-1).messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  assert.equal(results.length, 3);
  [/hello Ada, with no key/, /hail Ada/, /it is a tool of the MCP server near/].forEach((expected, index) => assert.match(results[index], expected));

  await run("--mode", "ask", "Go");
  assert.deepEqual(lentTools(), ["mcp__far__greet", "mcp__near__greet"]);
  write(".annals/agent-definitions.json", [{ id: "picky", name: "picky", inheritsFrom: "builtin:sde", tools: { disabledMcpServers: ["far"] } }]);
  await run("--agent", "picky", "Go");
  assert.deepEqual(lentTools(), ["mcp__near__greet", "mcp__near__wipe"]);
});

test("what a server started ends with the run", async () => {
  const script = 'sleep 600 & echo $! > "$HOME/pid"; exec "$0" "$1"';
  write(".annals/mcp.json", { mcpServers: { near: { command: "sh", args: ["-c", script, process.execPath, GREETER] } } });
  mkdirSync(shop, { recursive: true });
  await run("Go");
  assert.ok(lentTools().includes("mcp__near__greet"));
  // One that has ended has no command line, even while nobody has reaped it.
  const command = `/proc/${Number(readFileSync(join(annals.home, "pid"), "utf8"))}/cmdline`;
  await eventually(() => readFile(command, "utf8").catch(() => ""), "");
});
