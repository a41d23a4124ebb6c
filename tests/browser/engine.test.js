// The built-in agent on the pages: its questions, steering, carrying on, forks and presence.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { appWith } from "./support/app.js";
import { eventually, shows } from "./support/expect.js";
import { conversation } from "./support/history.js";
import { call, compose, modelFor, start } from "./support/model.js";
import { openSession, row } from "./support/pages.js";

const SECRET = "hunter2-walrus-tusk";
const imported = conversation("imported", 3);
const { annals, test } = appWith(imported);
const shop = join(annals.home, "shop");
mkdirSync(shop);

let release;
const released = new Promise((resolve) => (release = resolve));
let stalls = 0;
const token = ({ messages }) => messages.at(-1).content.match(/\{\{annals:\w+\}\}/)[0];
const { requests, configure } = modelFor(annals, {
  asks: [
    call("ask_user", { question: "Which <b>colour</b>?", options: ["red", "<i>blue</i>"] }),
    call("ask_user", { question: "And the size?" }),
    call("request_secret", { name: "STRIPE_KEY", reason: "To take payments" }),
    (request) => call("write_env_file", { path: ".env", variables: [{ name: "STRIPE_KEY", value: token(request) }] }),
    "All set",
  ],
  plans: [call("create_plan", { title: "First try", plan: "1. Rewrite **everything** <img src=x>" }), call("create_plan", { title: "Second try", plan: "1. Fix the cart" }), "Built"],
  refused: [call("ask_user", { question: "Which shelf?" }), call("create_plan", { title: "Bold", plan: "1. Drop the table" }), "Stopped"],
  alone: [call("create_plan", { title: "Unwatched", plan: "1. Fix the cart" }), "Built alone"],
  // A step may be over before the queued message has reached the run.
  slow: Array(100).fill(() => released.then(() => call("list_dir", {}))),
  steered: ["Changed course"],
  stalls: [() => (stalls++ ? "Finished after all" : new Promise(() => {}))],
  forked: ["Went another way"],
});

const [asked, transcript, status] = [".asked", "#transcript", "#headline .badge"].map((selector) => (page) => page.locator(selector));
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const lastRequest = () => JSON.stringify(requests.at(-1).messages);

test("questions are answered by an option, in words, and with a secret that goes nowhere", { provokes: /status of 400/ }, async (page) => {
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  await compose(page, shop, "#asks set up the shop");
  await page.getByLabel("Effort").selectOption("high");
  await page.getByLabel("Cost limit").fill("lots");
  await press(page, "Start");
  await shows(page.locator("#composer .refusal"), /amount in dollars/);
  await page.getByLabel("Cost limit").fill("$2.50");
  await start(page);

  await shows(asked(page), /Which <b>colour<\/b>\?/);
  await page.getByLabel("Your answer").fill("but pale");
  await press(page, "<i>blue</i>");
  await shows(asked(page), /And the size/);
  await page.getByLabel("Your answer").fill("very large");
  await page.getByLabel("Your answer").press("Enter");
  await shows(asked(page), /STRIPE_KEY.*To take payments/);
  const field = page.getByLabel("The secret");
  assert.deepEqual([await field.getAttribute("type"), await field.getAttribute("name")], ["password", null]);
  await field.fill("abc");
  await field.press("Enter");
  await shows(page.locator(".asked .refusal"), /A secret must be one line/);
  await field.fill(SECRET);
  await field.press("Enter");
  await shows(asked(page), /Allow write_env_file/);
  await press(page, "Allow");
  await shows(transcript(page), /^1 You .* 2 Instructions agent, conduct, [a-z, ]* \d+ ask_user .*you answered.*All set/);

  assert.match(lastRequest(), /answered: <i>blue<\/i>\\n\\nbut pale.*answered: very large/);
  assert.equal(requests.at(-1).reasoning_effort, "high");
  const { choices } = await (await page.request.get(`/api/v1${new URL(page.url()).pathname}/run`, { headers: annals.bearer })).json();
  assert.deepEqual([choices.agent, choices.max_cost_cents], ["builtin:sde", 250]);
  assert.equal(readFileSync(join(shop, ".env"), "utf8").trim(), `STRIPE_KEY=${SECRET}`);
  const { stdout: shown } = await annals.run("show", "last", "--json", "--reveal");
  for (const place of [addresses.join(), JSON.stringify(requests), shown, await page.content()]) assert.ok(!place.includes(SECRET));
});

test("a plan is sent back and then approved, after which follow-ups stay in build mode", async (page) => {
  await compose(page, shop, "#plans mend the cart");
  await page.locator("#composer [name=mode]").selectOption("plan");
  await start(page);
  await shows(page.locator(".asked .plan"), ["First try Rewrite everything <img src=x>"]);
  assert.equal(await page.locator("#follow-up [name=mode]").inputValue(), "plan");
  await page.getByLabel("What to change").fill("Less, please");
  await press(page, "Request changes");
  await shows(asked(page), /Second try/);
  assert.match(lastRequest(), /changed: Less, please/);
  await page.getByLabel("What to change").fill("Keep the tests");
  await press(page, "Approve");
  await shows(transcript(page), /you approved; now in build mode.*Built/);
  assert.match(lastRequest(), /approved the plan.*The user added: Keep the tests/);
  assert.equal(await page.getByLabel("Follow-up").inputValue(), "");
  await eventually(() => page.locator("#follow-up [name=mode]").inputValue(), "build");
});

test("words go with Skip and Reject too", async (page) => {
  await compose(page, shop, "#refused tidy up");
  await page.locator("#composer [name=mode]").selectOption("plan");
  await start(page);
  await page.getByLabel("Your answer").fill("Ask Bob");
  await press(page, "Skip");
  await page.getByLabel("What to change").fill("Too risky");
  await press(page, "Reject");
  await shows(transcript(page), /Stopped/);
  assert.match(lastRequest(), /rather not answer.*added: Ask Bob.*rejected the plan.*added: Too risky/);
});

test("presence is set in the top bar, and the plan that it approves is marked", { provokes: /status of 400/ }, async (page) => {
  configure({ "agent.sde.planAutoApproveTimeoutByPresence": { away: 1 } });
  await compose(page, shop, "#alone mend the cart");
  await page.locator("#composer [name=mode]").selectOption("plan");
  await start(page);
  await shows(asked(page), /Unwatched/);
  await page.getByLabel("What to change").fill("Half a thought");

  await page.getByLabel("Presence").click();
  await page.getByRole("radio", { name: "Away" }).check();
  await page.getByLabel("Back at").fill("soon");
  await press(page, "Set");
  await shows(page.locator("#whereabouts .refusal"), /17:30/);
  await page.getByLabel("Back at").fill("2h");
  await press(page, "Set");
  await shows(page.locator("#whereabouts [role=status]"), /You are away until .* A plan is approved after 1 second/);
  await shows(transcript(page), /auto-approved; now in build mode.*Built alone/);
  await eventually(() => page.getByLabel("Follow-up").inputValue(), "Half a thought");
  assert.match((await annals.run("show", "last")).stdout, /auto-approved/);

  await annals.run("presence", "online");
  await eventually(() => page.locator("#presence").getAttribute("data-presence"), "online");
});

test("a message steers the turn that is under way", async (page) => {
  await compose(page, shop, "#slow look around");
  await start(page);
  await eventually(lastRequest, /#slow/);
  await page.getByPlaceholder("Steer it as it works").fill("#steered try the till");
  await press(page, "Send");
  await shows(page.locator("#run .queued"), /try the till/);
  release();
  await shows(transcript(page), /list_dir.*try the till.*Changed course/);
  await shows(status(page), ["completed"]);
  assert.doesNotMatch(await transcript(page).innerText(), /Done/);
});

test("a run that was stopped carries on with no prompt", async (page) => {
  await compose(page, shop, "#stalls think hard");
  await start(page);
  await eventually(() => stalls, 1);
  await press(page, "Cancel");
  await press(page, "Continue");
  await shows(transcript(page), /Interrupted.*Finished after all/);
  await shows(status(page), ["completed"]);
  await eventually(() => page.locator("#carry-on").count(), 0);
});

test("a vendor's session is forked from the current step", async (page) => {
  await openSession(page, imported);
  const prompts = await page.locator(".step.prompt .detail").allInnerTexts();
  await row(page, prompts[1]).click();
  const step = await row(page, prompts[1]).getAttribute("data-steps");
  await page.getByRole("link", { name: "Fork" }).click();
  await shows(page.locator("#origin"), new RegExp(`up to step ${step} of`));
  await page.getByLabel("Prompt").fill("#forked do it differently");
  await page.locator("#composer [name=folder]").fill(shop);
  await start(page);
  await shows(transcript(page), /inherited.*do it differently.*Went another way/);
  await shows(page.locator("#facts .tie"), /Forked from/);
  assert.deepEqual(prompts.map((prompt) => lastRequest().includes(prompt)), [true, true, false]);
});
