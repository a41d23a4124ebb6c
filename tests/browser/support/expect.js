// Assertions that wait for the page to get there.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";

/** Only ever spent by a test that is failing. */
export const PATIENCE_MS = 20_000;

/** Waits until `read` gives `expected`, or a string that matches it. */
export async function eventually(read, expected, patience = PATIENCE_MS) {
  const deadline = Date.now() + patience;
  for (;;) {
    const actual = await read();
    try {
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await pause(25);
  }
}

/** Waits until the visible elements of `locator` have exactly these texts, or together match a pattern. */
export function shows(locator, expected) {
  return eventually(async () => {
    const texts = (await locator.filter({ visible: true }).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
    return expected instanceof RegExp ? texts.join("\n") : texts;
  }, expected);
}
