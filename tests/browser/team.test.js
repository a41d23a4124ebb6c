// Two people and a team server. Each test carries on from the one before.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { Annals } from "./support/annals.js";
import { launchBrowser, watch } from "./support/app.js";
import { eventually, PATIENCE_MS, shows } from "./support/expect.js";
import { Claude } from "./support/history.js";
import { assertNeighbourOpensNothing } from "./support/neighbour.js";
import { Team } from "./support/team.js";

const KEY = `ghp${"_"}${"q".repeat(32)}1234`;
const TITLE = "Fix <img src=x onerror=alert(1)> the cart";

const [team, laptop] = [new Team(), new Annals({ "privacy.offlineMode": false })];
const shop = join(laptop.home, "shop");
const faults = [];
let browser, ada, bob, hasFailed;

async function newPage() {
  const context = await browser.newContext({ baseURL: team.url, viewport: { width: 1400, height: 900 } });
  context.setDefaultTimeout(PATIENCE_MS);
  faults.push(await watch(context, (url) => url.hostname === "127.0.0.1", /status of (401|404|409|410)/));
  return context.newPage();
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const confirm = (page, name) => page.getByRole("dialog", { name }).getByRole("button", { name }).click();
const text = (page, pattern) => page.locator("main").getByText(pattern).first().waitFor();
const titled = (page, name) => page.getByRole("heading", { name, level: 1 }).waitFor();
const sharing = () => ada.goto(`${laptop.url.origin}/sharing`);

/** Does something on a team page, and waits until the page has been shown afresh. */
async function act(page, action) {
  const main = await page.locator("main").elementHandle();
  await Promise.all([page.waitForResponse((response) => response.request().method() === "POST" && response.ok()), action()]);
  await page.waitForFunction((old) => !old.isConnected && !document.querySelector("form[aria-busy]"), main);
}

const saveButton = (page, label) => page.getByTitle(`Save: ${label}`);

/** Chooses in a drop-down and saves that, answering the `question` that must then be asked. */
async function choose(page, label, option, question) {
  await page.getByLabel(label).selectOption(option);
  await act(page, async () => {
    await saveButton(page, label).click();
    if (!question) return;
    await shows(page.locator("dialog.question p"), question);
    await confirm(page, "Save");
  });
}

/** Goes through a drop-down with the arrow keys, and checks that nothing is posted. */
async function arrowThrough(page, label, key) {
  const posted = [];
  const note = (sent) => sent.method() === "POST" && posted.push(sent.postData());
  page.on("request", note);
  await page.getByLabel(label).focus();
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press(key);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  page.off("request", note);
  assert.deepEqual(posted, []);
}

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.title);

async function request(note) {
  await bob.goto("/team");
  await bob.getByText("Request replay").click();
  await bob.getByLabel("Reason").fill(note);
  await act(bob, () => press(bob, "Ask Ada"));
  await shows(bob.locator(".shared .badge"), ["1 risky", "requested"]);
}

async function approve() {
  await text(ada, /1 secret found and redacted/);
  await act(ada, () => press(ada, "Approve and send"));
  await bob.goto("/team");
  await bob.getByRole("link", { name: TITLE }).click();
  await text(bob, /Shared by Ada/);
}

async function offer() {
  await ada.goto(`${laptop.url.origin}/sessions/cart`);
  await ada.getByLabel("Export or forget").click();
  await ada.getByRole("link", { name: "Share with a team" }).click();
  await press(ada, "Review…");
  await approve();
}

async function assertEnded(state) {
  await bob.reload();
  await titled(bob, "Not found");
  await bob.goto("/team/requests");
  await shows(bob.locator(".grant .badge").first(), [state]);
}

/** Once one has failed, the rest could only wait in vain. */
function step(name, body) {
  test(name, async () => {
    assert.ok(!hasFailed, "an earlier step failed");
    hasFailed = true;
    await body();
    hasFailed = false;
  });
}

before(async () => {
  mkdirSync(shop);
  const cart = new Claude("cart", { project: shop }).prompt(TITLE).bash("env", `walrus GH=${KEY}`).bash("git push --force", "").reply("Fixed");
  browser = await launchBrowser();
  await team.start();
  await laptop.start([cart]);
  [ada, bob] = [await newPage(), await newPage()];
  await laptop.signIn(ada.context());
});
after(async () => {
  try {
    await browser?.close();
  } finally {
    await Promise.all([laptop.stop(), team.stop()]);
  }
  assert.deepEqual(faults.flat(), []);
});

step("the first owner signs in by the printed link, and signs a machine in by mail", async () => {
  await ada.goto(team.firstLink);
  await ada.getByRole("textbox", { name: "Email" }).fill("ada@acme.test");
  await ada.getByLabel("Name").fill("Ada");
  await press(ada, "Join");
  await titled(ada, "None of your history is here");

  const login = laptop.runWith({ DISPLAY: ":0" }, "login", team.url, "--email", "ada@acme.test", "--device-name", "laptop");
  const link = await team.linkFor("ada@acme.test");
  await ada.goto(link);
  await press(ada, "Continue");
  await titled(ada, "This machine is signed in");
  assert.match((await login).stdout, /owner of Acme/);
  await ada.goto(link);
  await press(ada, "Continue");
  await text(ada, /already used/);
});

step("a machine's history appears on the server's pages once its sync is turned on", async () => {
  await sharing();
  await choose(ada, "Sync your history", "On", /Send your whole history/);
  await act(ada, () => press(ada, "Sync now"));
  await ada.goto("/");
  await ada.locator("#overview .entry").first().click();
  await titled(ada, TITLE);
  await ada.getByRole("link", { name: "Ada", exact: true }).click();
  const [seal] = await Promise.all([ada.waitForEvent("download"), ada.getByRole("link", { name: "seal of" }).click()]);
  assert.equal(await seal.failure(), null);
});

step("on loopback, what another local server receives opens nothing of the team server", async () => {
  await assertNeighbourOpensNothing(ada, ["/", "/devices", "/ui/sidebar", "/api/v1/sessions", "/team/v1/me"], /the cart|ada@acme/);
});

step("an invite comes by mail, and a link leads back to the page that was wanted", async () => {
  await ada.goto("/team/members");
  await ada.getByLabel("Email").fill("bob@acme.test");
  await press(ada, "Invite");
  await text(ada, /It was mailed/);
  await bob.goto("/team/usage");
  await bob.getByRole("button", { name: "Mail me a link" }).waitFor();
  await bob.goto(await team.linkFor("bob@acme.test"));
  await bob.getByRole("textbox", { name: "Email" }).fill("bob@acme.test");
  await press(bob, "Join");
  await titled(bob, "Check your mail");
  await bob.goto(await team.linkFor("bob@acme.test"));
  await press(bob, "Continue");
  await text(bob, "No usage here");
});

step("the arrow keys change no role, a change is confirmed, and the focus stays in its row", async () => {
  const roles = () => ada.getByLabel("Role of").evaluateAll((all) => all.map((select) => select.selectedOptions[0].text));
  await ada.goto("/team/members");
  await arrowThrough(ada, "Role of bob", "ArrowDown");
  await saveButton(ada, "Role of bob").click();
  await shows(ada.locator("dialog.question p"), /bob@acme.test\) from member to owner/);
  await press(ada, "Cancel");
  await eventually(roles, ["owner", "member"]);
  await choose(ada, "Role of bob", "admin", /from member to admin/);
  assert.deepEqual([await roles(), await focused(ada)], [["owner", "admin"], "Save: Role of bob"]);
  await choose(ada, "Role of bob", "member", /from admin to member/);
});

step("the arrow keys change no access, and a choice that is not saved outlasts a refresh", async () => {
  await sharing();
  await arrowThrough(ada, "Titles", "ArrowDown");
  await act(ada, () => ada.getByRole("button", { name: "Sync now" }).dispatchEvent("click"));
  assert.equal(await focused(ada), "Titles");
  await shows(ada.locator("form.pending button"), ["Save"]);
  await ada.getByRole("banner").getByRole("link", { name: "Usage" }).click();
  await shows(ada.locator("dialog.question p"), ["Your changes are not saved."]);
  await press(ada, "Cancel");
  await choose(ada, "Titles", "Withheld");
  await choose(ada, "Titles", "Shown", /titles to teammates/);
  assert.equal(await ada.getByLabel("Session access").inputValue(), '{"access":"off"}');
});

step("sharing gives teammates figures, and a request can be denied", async () => {
  await sharing();
  await ada.getByLabel("Folder to allow").fill("~/shop");
  await act(ada, () => press(ada, "Allow"));
  await choose(ada, "Session access", { index: 2 }, /Raise.*Full replay/);
  await text(ada, "What is sent: 1 card");
  await bob.getByRole("link", { name: "All time" }).click();
  await shows(bob.locator(".shares td.title"), ["Ada", "shop", "claude-sonnet-4-5"]);

  await request("How did it go?");
  await sharing();
  await shows(ada.locator("#waiting"), ["1"]);
  await text(ada, "How did it go?");
  await act(ada, () => press(ada, "Deny"));
  await bob.reload();
  await shows(bob.locator(".shared .badge"), ["1 risky", "denied"]);
});

step("a request that is cancelled while it is reviewed is not approved", async () => {
  await request("Never mind");
  await sharing();
  await ada.getByRole("link", { name: "Review…" }).click();
  await text(ada, /Nothing has been sent yet/);
  await bob.goto("/team/requests");
  await act(bob, () => press(bob, "Cancel"));
  await press(ada, "Approve and send");
  await shows(ada.locator("#toast"), /no longer waiting/);
  await bob.reload();
  await shows(bob.locator(".grant .badge"), ["withdrawn", "denied"]);
});

step("the server's page shows what is shared, and withdraws it from the machine after asking", async () => {
  await ada.goto("/team/sharing");
  await shows(ada.locator(".project p"), ["1 card from laptop"]);
  await ada.getByTitle("Withdraw shop").click();
  await shows(ada.locator("dialog.question p"), /shop: 1 card from laptop.*<img src=x/s);
  await press(ada, "Cancel");
  await ada.reload();
  await ada.getByTitle("Withdraw shop").click();
  await confirm(ada, "Withdraw");
  await text(ada, "Teammates have 0 cards");
  await sharing();
  await text(ada, /shop was removed on another device/);
  await ada.getByLabel("Folder to allow").fill("~/shop");
  await act(ada, () => press(ada, "Allow"));
  await text(ada, "Teammates have 1 card");
});

step("an approved replay is what the prompt showed, verifies, is searched, and its view is logged", async () => {
  await request("Please");
  await sharing();
  await ada.getByRole("link", { name: "Review…" }).click();
  await shows(ada.locator(".outgoing pre", { hasText: "walrus" }), ["walrus GH=[redacted: GitHub token]"]);
  await approve();
  await shows(bob.locator("#star"), []);
  await press(bob, "Verify");
  await text(bob, /signature and chain hold/);
  await bob.goto("/team/search?q=walrus");
  await bob.locator("a.hit").click();
  await shows(bob.locator(".step.current"), /walrus GH=\[redacted: GitHub token\]/);
  await ada.reload();
  await text(ada, /bob@acme.test viewed a replay/);
});

step("revoking, expiry, lowering access and forgetting each end a grant", async () => {
  await act(ada, () => press(ada, "Revoke"));
  await assertEnded("revoked");

  await offer();
  await team.sql("update grants set expires_at = now()");
  await assertEnded("expired");

  await offer();
  await choose(ada, "Session access", { index: 1 }, /the grant to bob@acme.test/);
  await assertEnded("withdrawn");
  await choose(ada, "Session access", { index: 2 }, /Raise.*Full replay/);

  await offer();
  await ada.goto(`${laptop.url.origin}/sessions/cart/forget`);
  await press(ada, "Forget this session");
  await confirm(ada, "Erase");
  const status = () => fetch(location.href, { headers: { "annals-key": localStorage.getItem("page-key") } }).then((answer) => answer.status);
  await eventually(() => bob.evaluate(status), 404, 3 * PATIENCE_MS);
  await assertEnded("withdrawn");
});

step("the team's pages fit a phone", async () => {
  await ada.setViewportSize({ width: 380, height: 720 });
  for (const address of ["/team", "/team/usage", "/team/requests", "/team/sharing", "/team/members", "/team/fleet", "/devices", `${laptop.url.origin}/sharing`]) {
    await ada.goto(address);
    const overflowing = await ada.locator("body, .top, main").evaluateAll((parts) => parts.filter((part) => part.scrollWidth > part.clientWidth + 1).length);
    assert.equal(overflowing, 0, address);
  }
});

step("a removed member and a revoked machine are out at once", async () => {
  await ada.goto("/team/members");
  await press(ada, "Remove");
  await act(ada, () => confirm(ada, "Remove"));
  await text(ada, "ada@acme.test removed bob@acme.test");
  await bob.getByRole("banner").getByRole("link", { name: "Usage" }).click();
  await bob.getByRole("button", { name: "Mail me a link" }).waitFor();

  await ada.goto("/devices");
  await press(ada, "Revoke");
  await act(ada, () => confirm(ada, "Revoke"));
  await assert.rejects(laptop.run("sync"), /not signed in/);
});
