// What a vendor appends reaches the open page.

import assert from "node:assert/strict";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { Claude, conversation } from "./support/history.js";
import { current, listed, openRow, openSession, row } from "./support/pages.js";
import { startRelay } from "./support/relay.js";

const growing = new Claude("growing").at(Date.now()).prompt("Build it").bash("ls", "Makefile").call(["Bash", { command: "make" }]);
const followed = conversation("followed", 49);
const read = conversation("being-read", 40);
const dropped = conversation("dropped", 1);
const { annals, test } = appWith(growing, followed, read, dropped);
const relay = await startRelay(() => annals.url.port);

const scrolled = (page) => page.locator("#transcript").evaluate(({ scrollTop, scrollHeight, clientHeight }) => ({ top: scrollTop, isAtEnd: scrollHeight - scrollTop - clientHeight < 2 }));

test("new steps appear, open rows stay open, and the running mark goes", async (page) => {
  await openSession(page, growing);
  await openRow(page, "make");
  const finished = await openRow(page, "ls");
  await shows(page.locator("[data-status=running] .title"), ["Build it"]);

  annals.write(growing.result("3 targets built").reply("All built", [100_000, 10_000]));
  await shows(page.locator(".reply .detail"), ["All built"]);
  await shows(finished.locator("pre"), ["ls", "Makefile"]);
  await shows(page.locator("#step-4 pre"), ["make", "3 targets built"]);
  await shows(page.locator("#headline .badge"), /^completed$/i);
  await shows(page.locator("[data-status=running]"), []);
  await shows(page.locator("#position"), /\/ 6$/);
});

test("a reader at the end is carried along, into a new piece", async (page) => {
  await openSession(page, followed);
  await page.keyboard.press("End");
  await shows(current(page), ["Answer 49."]);
  annals.write(followed.prompt("More").reply("More still").prompt("And more").reply("The latest"));
  await shows(current(page), ["The latest"]);
  await eventually(async () => (await scrolled(page)).isAtEnd, true);
});

test("a reader further up is left in place", async (page) => {
  await openSession(page, read, "?step=30");
  await shows(current(page), ["Answer 15."]);
  const before = await scrolled(page);
  annals.write(read.prompt("More").reply("The latest"));
  await row(page, "The latest").waitFor();
  await shows(page.locator("#position"), ["30 / 82"]);
  assert.deepEqual(await scrolled(page), before);
});

test("a new session joins the list and the usage page", async (page) => {
  await page.goto("/usage");
  await shows(listed(page), /Build it/);
  annals.write(new Claude("newcomer", { project: "/home/dev/garden" }).prompt("Just arrived").reply("Hello"));
  await shows(listed(page), /Just arrived/);
  await shows(page.locator(".share .name"), /garden/);
});

test("what was written while the connection was down appears once it is back", { proxy: relay.proxy, signedIn: false, provokes: /net::ERR_/ }, async (page) => {
  const replies = page.locator(".reply .detail");
  await page.goto(annals.url.href);
  await openSession(page, dropped);
  annals.write(dropped.prompt("Before").reply("Connected"));
  await shows(replies, ["Answer 1.", "Connected"]);

  relay.cut();
  await shows(page.locator("#live"), /Reconnecting/);
  annals.write(dropped.prompt("During").reply("Missed"));
  const search = new URL("/api/v1/search?q=Missed", annals.url);
  await eventually(async () => (await (await fetch(search, { headers: annals.bearer })).json()).items.length, 1);
  await shows(replies, ["Answer 1.", "Connected"]);

  relay.mend();
  await shows(replies, ["Answer 1.", "Connected", "Missed"]);
  await eventually(() => page.locator("#live").textContent(), "");
});
