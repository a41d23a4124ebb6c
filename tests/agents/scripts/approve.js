// Opens the first page at the address given, waits there for a prompt about the command given, and allows it.

import { launchBrowser } from "../../browser/support/app.js";

const [address, command] = process.argv.slice(2);
const browser = await launchBrowser();
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(address);
  await page.locator("#overview").waitFor();
  console.log("ready");
  const prompt = page.locator(".needs-you .asked", { hasText: command });
  await prompt.waitFor();
  console.log("shown");
  await prompt.getByRole("button", { name: "Allow" }).click();
  await prompt.waitFor({ state: "detached" });
} finally {
  await browser.close();
}
