#!/usr/bin/env node
// Times the pages: `node bench/pages.mjs CORPUS ANNALS`, where CORPUS was written by make_corpus.py.
// To the corpus it adds one session of 20,000 steps; a second home has 100,000 sessions.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

// The JavaScript tools are installed under tests/.
const { chromium } = createRequire(new URL("../tests/", import.meta.url))("playwright-core");

const [corpus, binary] = process.argv.slice(2).map((given) => path.resolve(given));
const LONG_STEPS = 20_000;
const MANY_SESSIONS = 100_000;

let rows = 0;
function row(sessionId, type, message, at = Date.UTC(2026, 0, 1) + 1000 * rows) {
  return `${JSON.stringify({ type, message, sessionId, uuid: `row-${++rows}`, timestamp: new Date(at), cwd: "/projects/shop" })}\n`;
}

/** Four steps: a prompt, a call, its result and a reply. */
function turn(session, number) {
  const reply = (id, block) => ({ id, model: "claude-sonnet-4-5", content: [block], usage: { input_tokens: 9, output_tokens: 99 } });
  return [
    row(session, "user", { content: `Task ${number}` }),
    row(session, "assistant", reply(`a${number}`, { type: "tool_use", id: `c${number}`, name: "Bash", input: { command: `make t${number}` } })),
    row(session, "user", { content: [{ type: "tool_result", tool_use_id: `c${number}`, content: "ok\n".repeat(40) }] }),
    row(session, "assistant", reply(`b${number}`, { type: "text", text: `Done with **${number}**:\n\n\`\`\`py\nprint(${number})\n\`\`\`` })),
  ].join("");
}

async function withServer(fill, measure) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "annals-bench-"));
  const folder = path.join(home, ".claude/projects/bench");
  const env = { HOME: home, PATH: process.env.PATH, TZ: "UTC" };
  fs.mkdirSync(folder, { recursive: true });
  fill(home, folder);
  execFileSync(binary, ["import"], { env, stdio: "ignore" });
  const server = spawn(binary, ["serve", "--no-open", "--port", "0"], { env, stdio: ["ignore", "pipe", "ignore"] });
  try {
    const url = new URL(String((await once(server.stdout, "data", { signal: AbortSignal.timeout(60_000) }))[0]).trim());
    const headers = { authorization: `Bearer ${url.searchParams.get("token")}` };
    const get = async (address) => {
      const response = await fetch(new URL(address, url), { headers });
      if (!response.ok) throw new Error(`${address}: ${await response.text()}`);
      return { text: await response.text(), next: response.headers.get("annals-next") };
    };
    const page = await browser.newPage({ baseURL: url.origin, viewport: { width: 1440, height: 900 } });
    await page.goto(url.href);
    await sleep(3000);
    await measure({ get, page, folder, pid: server.pid });
    await page.close();
  } finally {
    server.kill();
    await once(server, "exit");
    execFileSync(binary, ["db", "stop"], { env, stdio: "ignore" });
    fs.rmSync(home, { recursive: true });
  }
}

async function time(name, runs, work) {
  const samples = [];
  for (let run = 0; run < runs; run += 1) {
    const start = performance.now();
    samples.push((await work(run))?.ms ?? performance.now() - start);
  }
  samples.sort((a, b) => a - b);
  const at = (share) => samples[Math.ceil(share * runs) - 1].toFixed(1).padStart(7);
  console.log(`${name.padEnd(48)} median ${at(0.5)}  p95 ${at(0.95)}  max ${at(1)} ms  (${runs} runs)`);
}

/** Runs in the page: the time of the first frame in which the step is current and in view. */
function onScreenAt(step) {
  const { top = -1 } = document.querySelector(`.current[data-steps~="${step}"]`)?.getBoundingClientRect() ?? {};
  return top >= 0 && top < innerHeight && performance.now();
}

/** Runs as a page loads: notes the first frame in which the step in its address is in view. */
function watchForStep() {
  const step = new URLSearchParams(location.search).get("step");
  const painted = new Promise((done) => new PerformanceObserver((list) => list.getEntriesByName("first-contentful-paint").forEach(done)).observe({ type: "paint" }));
  const inView = new Promise(function look(done) {
    const { top = -1 } = document.querySelector(`.current[data-steps~="${step}"]`)?.getBoundingClientRect() ?? {};
    if (top >= 0 && top < innerHeight) done(performance.now());
    else if (step) requestAnimationFrame(() => look(done));
  });
  globalThis.stepShown = Promise.all([inView, painted]).then(([frame, { startTime }]) => ({ frame, presented: Math.max(frame, startTime) }));
}

const cpuSeconds = (pid) => fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).reduce((sum, ticks) => sum + ticks / 100, 0);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
});

await withServer(
  (home, folder) => {
    fs.cpSync(path.join(corpus, "home"), home, { recursive: true });
    fs.writeFileSync(path.join(folder, "long.jsonl"), Array.from({ length: LONG_STEPS / 4 }, (_, number) => turn("long", number)).join(""));
  },
  async ({ get, page, folder, pid }) => {
    const { items } = JSON.parse((await get("/api/v1/sessions?limit=1000")).text);
    const spread = (run, count) => (run * 7919) % count;
    const longer = items.filter(({ steps }) => steps >= 100);
    const session = (run) => longer[spread(run, longer.length)].id;
    await time("List: API", 200, () => get("/api/v1/sessions"));
    await time("List: sidebar", 200, () => get("/ui/sidebar"));
    await time("100 steps: API", 200, (run) => get(`/api/v1/sessions/${session(run)}/steps`));
    await time("100 steps: page", 200, (run) => get(`/sessions/${session(run)}`));
    await time("Usage: API", 200, () => get("/api/v1/usage"));
    await time("Usage: page", 200, () => get("/usage"));

    const shownAt = async (step) => (await page.waitForFunction(onScreenAt, step)).jsonValue();
    const openings = [];
    await page.addInitScript(watchForStep);
    for (let run = 1; run <= 20; run += 1) {
      await page.goto(`/sessions/long?step=${1 + spread(run, LONG_STEPS)}`, { waitUntil: "commit" });
      const shown = await page.evaluate(() => globalThis.stepShown);
      const ready = await (await page.waitForFunction(() => document.querySelector("#panel .cost") && performance.now())).jsonValue();
      openings.push({ ...shown, ready });
      await sleep(500);
    }
    for (const [moment, name] of [["frame", "step laid out"], ["presented", "step on screen"], ["ready", "side panel filled"]]) {
      await time(`20,000 steps: opening, until ${name}`, openings.length, (run) => ({ ms: openings[run][moment] }));
    }
    await time("20,000 steps: scrubbing to a step", 40, async (run) => {
      const step = 1 + spread(run + 50, LONG_STEPS);
      const start = await page.locator("#scrubber input").evaluate((slider, value) => {
        const now = performance.now();
        slider.value = value;
        slider.dispatchEvent(new Event("input"));
        return now;
      }, step);
      return { ms: (await shownAt(step)) - start };
    });
    await page.keyboard.press("End");
    await time("20,000 steps: an appended line, until on the page", 20, async (run) => {
      await sleep(500);
      const [text, start] = [`Appended ${run}.`, performance.now()];
      fs.appendFileSync(path.join(folder, "long.jsonl"), row("long", "user", { content: text }));
      await page.waitForFunction((wanted) => document.querySelector("#transcript").textContent.includes(wanted), text);
      return { ms: performance.now() - start };
    });
    await sleep(1000);
    const before = cpuSeconds(pid);
    await sleep(30_000);
    console.log(`Idle, with a page open: ${((cpuSeconds(pid) - before) / 0.3).toFixed(2)}% of a core over 30 s`);
  },
);

await withServer(
  (_, folder) => {
    for (let file = 0; file < 100; file += 1) {
      const sessions = Array.from({ length: MANY_SESSIONS / 100 }, (_, number) => row(`s${file}-${number}`, "user", { content: `Task ${number}` }));
      fs.writeFileSync(path.join(folder, `${file}.jsonl`), sessions.join(""));
    }
  },
  async ({ get, page }) => {
    let [next, listed] = ["/ui/sidebar", 0];
    await time("100,000 sessions: each piece of the sidebar", Math.ceil(MANY_SESSIONS / 60), async () => {
      const piece = await get(next);
      [next, listed] = [piece.next, listed + piece.text.match(/href="\/sessions\//g).length];
    });
    if (next || listed !== MANY_SESSIONS) throw new Error(`the sidebar listed ${listed} sessions`);
    await time("100,000 sessions: scrolling on by a piece", 200, async (run) => {
      await page.waitForFunction((pieces) => {
        const list = document.querySelector("#session-list");
        list.scrollTop = list.scrollHeight;
        return list.children.length > pieces;
      }, run + 2);
    });
    console.log(`Rows in the page after scrolling past 12,000: ${await page.locator("a.session").count()}`);
  },
);
await browser.close();
