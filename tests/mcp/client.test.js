// The built-in agent as a client of servers that are built on the official SDK.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { Annals, BINARY } from "../browser/support/annals.js";
import { eventually } from "../browser/support/expect.js";
import { call, modelFor } from "../browser/support/model.js";

const GREETER = fileURLToPath(new URL("greeter.js", import.meta.url));
const annals = new Annals();
const shop = join(annals.home, "shop");
const greets = ["near__greet", "far__greet", "near__wipe"].map((tool) => call(`mcp__${tool}`, { name: "Ada" }));
const { requests } = modelFor(annals, { greets, card: [call("mcp__near__greet", { id: 1 })], far: [greets[1]] });
after(() => annals.stop());

function write(relative, value) {
  const path = join(annals.home, relative);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify(value));
}

function run(...words) {
  const running = annals.runWith({ OPENAI_API_KEY: "dummy-key-0123456789", WORD: "hail" }, "run", "--folder", shop, ...words);
  running.child.stdin.end();
  return running;
}

const lentTools = () => requests.at(-1).tools.map((tool) => tool.function.name).filter((name) => name.startsWith("mcp__"));

const results = () => requests.at(-1).messages.filter(({ role }) => role === "tool").map(({ content }) => content);
const check = async () => JSON.parse((await annals.run("agents", "mcp", "--json").catch((failure) => failure)).stdout);

async function remote(context, transport) {
  const far = spawn(process.execPath, [GREETER, transport], { stdio: ["pipe", "pipe", "inherit"] });
  context.after(() => far.stdin.end());
  return (await once(createInterface(far.stdout), "line"))[0];
}

test("servers lend their tools over stdio and HTTP", async (context) => {
  const url = await remote(context, "http");
  write(".annals/mcp.json", {
    mcpServers: {
      near: { command: process.execPath, args: [GREETER], env: { GREETING: "${UNSET:-hello}" } },
      far: { url, headers: { "x-greeting": "${WORD}" } },
      broken: { command: "/nowhere/server" },
    },
  });
  const allow = ["mcp__near__greet", "mcp__far__greet"];
  write("shop/.annals/permissions.json", { allow });
  write(".annals/trust.json", { [shop]: allow });

  assert.match((await run("#greets")).stderr, /The MCP server broken is unavailable/);
  assert.equal(results().length, 3);
  [/hello Ada, with no key/, /hail Ada/, /it is a tool of the MCP server near/].forEach((expected, index) => assert.match(results()[index], expected));
  const { parameters } = requests.at(-1).tools.at(-1).function;
  assert.deepEqual(parameters, { type: "object", properties: { name: { type: "string" }, id: { type: "integer" } } });

  await run("--mode", "ask", "Go");
  assert.deepEqual(lentTools(), ["mcp__far__greet", "mcp__near__greet"]);
  write(".annals/agent-definitions.json", [{ id: "picky", name: "picky", inheritsFrom: "builtin:sde", tools: { disabledMcpServers: ["far"] } }]);
  await run("--agent", "picky", "Go");
  assert.deepEqual(lentTools(), ["mcp__near__greet", "mcp__near__wipe"]);
});

test("resources and images reach the model, and so does a tool that a call adds", async () => {
  await run("#card");
  assert.match(results()[0], /card:\/\/ada">\nAda likes engines.*\n.*\n.*card:\/\/grace">Grace.*\n\[Image 1/);
  assert.match(requests.at(-1).messages.at(-1).content[1].image_url.url, /^data:image\/png;base64,iVBOR/);
  assert.ok(lentTools().includes("mcp__near__edit"));
});

test("a server with only the older transport, or only the newest handshake, works too", async (context) => {
  const url = await remote(context, "sse");
  // The official SDK has no such server, so Annals' own is one, once `initialize` is refused for it.
  const refusal = '{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"No such method"}}';
  const script = `read -r first; case $first in *'"initialize"'*) echo '${refusal}';; *) { echo "$first"; cat; } | "$0" mcp;; esac`;
  write(".annals/mcp.json", { mcpServers: { far: { url: `${url}/sse`, headers: { "x-greeting": "hi" } }, new: { command: "sh", args: ["-c", script, BINARY] } } });
  await run("#far");
  assert.match(results()[0], /hi Ada/);
  assert.ok(lentTools().includes("mcp__new__search"), `${lentTools()}`);
});

test("a server that does not start says why, without its secrets", async () => {
  const crashing = { command: "sh", args: ["-c", 'echo "bad token $TOKEN" >&2; exit 3'], env: { TOKEN: "hunter2hunter2" } };
  write(".annals/mcp.json", { mcpServers: { crashing, down: { url: "http://127.0.0.1:1/mcp" }, missing: { command: "no-such-server" }, unset: { url: "${NOWHERE}" } } });
  const errors = (await check()).map(({ error }) => error);
  [/exit status: 3. It printed:\nbad token \[redacted/i, /^http:..127.0.0.1:1 cannot be reached: Connection refused/, /`no-such-server` cannot be started/, /\$\{NOWHERE\}, which is not set/].forEach((expected, index) => assert.match(errors[index], expected));
  assert.match((await run("Go")).stderr, /bad token/);
});

test("a remote server is signed in to once, and its token is renewed", async (context) => {
  const url = await remote(context, "oauth");
  write(".annals/mcp.json", { mcpServers: { far: { url } } });
  assert.match((await check())[0].error, /annals agents mcp login far/);

  const login = annals.run("agents", "mcp", "login", "far", "--no-open");
  let address;
  for await (const line of createInterface(login.child.stderr)) if ((address = line).startsWith("http")) break;
  await assert.rejects(fetch(`${new URL(address).searchParams.get("redirect_uri")}?code=forged&state=other`));
  assert.match(await (await fetch(address)).text(), /^Signed in/);
  login.child.stderr.resume();
  await login;
  const folder = join(annals.home, ".annals/mcp-tokens");
  assert.deepEqual(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777), [0o600]);

  for (const which of ["the first renewal", "the renewed refresh token"]) {
    await fetch(`${url}/expire`);
    await run("#far");
    assert.match(results()[0], /Ada, with no key/, which);
  }
  await annals.run("agents", "mcp", "logout", "far");
  assert.match((await check())[0].error, /sign in/);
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
