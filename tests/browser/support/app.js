// One Annals and one Chromium for a file of tests, and a blank, watched page for each test.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { Annals } from "./annals.js";
import { PATIENCE_MS } from "./expect.js";

const FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

export const launchBrowser = () => chromium.launch({ executablePath: findChromium(), args: FLAGS });

export function appWith(...sessions) {
  const annals = new Annals();
  let browser;
  before(async () => {
    browser = await launchBrowser();
    await annals.start(sessions);
  });
  after(async () => {
    try {
      await browser?.close();
    } finally {
      await annals.stop();
    }
  });

  async function openTab({ signedIn = true, provokes, clock, ...options } = {}) {
    const context = await browser.newContext({ baseURL: annals.url.origin, viewport: { width: 1400, height: 900 }, ...options });
    const faults = await watch(context, (url) => url.origin === annals.url.origin, provokes);
    context.setDefaultTimeout(PATIENCE_MS);
    if (clock) await context.clock.install(clock);
    if (signedIn) await annals.signIn(context);
    return { context, faults, page: await context.newPage() };
  }

  /** Left by the last test that had no options and passed. A new one takes longer than most tests. */
  let spare;

  /**
   * A test that fails on any console error (bar those it `provokes`), page error, dialog or request
   * to another origin. Other options are `signedIn`, a fake `clock`, and those of a Playwright context.
   */
  function testPage(name, ...rest) {
    const [body, options] = rest.reverse();
    test(name, async () => {
      const tab = (!options && spare) || (await openTab(options));
      if (tab === spare) spare = undefined;
      try {
        await body(tab.page);
        await tab.page.evaluate(() => localStorage.clear());
        await tab.page.goto("about:blank");
        assert.deepEqual(tab.faults, []);
        if (!options) spare = tab;
      } catch (error) {
        const text = await tab.page.locator("main").innerText({ timeout: 1000 }).catch(() => "");
        console.error(`At ${tab.page.url()}\n${text.slice(0, 600)}`, tab.faults);
        throw error;
      } finally {
        if (tab !== spare) await tab.context.close();
      }
    });
  }
  return { annals, test: testPage };
}

export async function watch(context, isOurs, provoked) {
  const faults = [];
  context.on("console", (message) => {
    if ((message.type() === "error" || message.text().startsWith("Autofocus")) && !provoked?.test(message.text())) faults.push(`console: ${message.text()} (${message.location().url})`);
  });
  context.on("weberror", (error) => faults.push(`uncaught: ${error.error().stack}`));
  context.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  await context.route((url) => !isOurs(url), (route) => {
    faults.push(`outside request: ${route.request().url()}`);
    return route.abort();
  });
  return faults;
}

function findChromium() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!found) throw new Error("Chromium is not on PATH. Install it, or set CHROMIUM.");
  return found;
}
