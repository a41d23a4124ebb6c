// A scripted model that speaks OpenAI's chat completions, for the built-in agent.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, before } from "node:test";

export const call = (name, input) => ({ name, input });

/**
 * Gives `annals` a model. A message with `#NAME` in it starts `scripts.NAME`, a response to each
 * step: text, a call, a list of those, or a function of the request that gives one.
 */
export function modelFor(annals, scripts) {
  const requests = [];
  const server = createServer(async (incoming, outgoing) => {
    if (!incoming.url.endsWith("/completions")) return outgoing.writeHead(404).end();
    const request = await json(incoming);
    // Prefetching and memories ask with no tools.
    const parts = request.tools?.length ? [await respond(request)].flat() : ["[]"];
    const calls = parts.filter((part) => part.name).map(({ name, input }, index) => ({ index, function: { name, arguments: JSON.stringify(input) } }));
    const delta = { content: parts.filter((part) => !part.name).join(""), tool_calls: calls };
    const chunk = { choices: [{ delta, finish_reason: "stop" }], usage: { prompt_tokens: 20_000, completion_tokens: 500 } };
    outgoing.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });

  function respond(request) {
    requests.push(request);
    const nameIn = ({ role, content }) => role === "user" && Object.keys(scripts).find((name) => content.includes(`#${name}`));
    const start = request.messages.findLastIndex(nameIn);
    const done = request.messages.slice(start).filter(({ role }) => role === "assistant").length;
    const step = scripts[nameIn(request.messages.at(start))]?.[done] ?? "Done";
    return typeof step === "function" ? step(request) : step;
  }

  before(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const adding = annals.run("keys", "add", "openai-compatible", "--base-url", `http://127.0.0.1:${server.address().port}/v1`);
    adding.child.stdin.end("dummy-key-for-tests");
    await adding;
    // A model at a loopback address has no price until it is given one.
    const models = { "openai-compatible/gpt-5": { input: 1.25, output: 10, cache_read: 0.125 } };
    writeFileSync(join(annals.home, ".annals/prices.jsonc"), JSON.stringify({ models }));
    configure({ "agents.model": "openai-compatible/gpt-5" });
  });
  after(() => server.close().closeAllConnections());

  function configure(settings) {
    const file = join(annals.home, ".annals/settings.jsonc");
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...settings }));
  }
  return { requests, configure };
}

/** Opens the composer on `folder`, with `prompt` typed. */
export async function compose(page, folder, prompt, address = "/new") {
  await page.goto(address);
  await page.getByLabel("Prompt").fill(prompt);
  await page.locator("#composer [name=folder]").fill(folder);
}

export async function start(page) {
  await page.getByRole("button", { name: "Start", exact: true }).click();
  await page.waitForURL(/\/sessions\//);
}
