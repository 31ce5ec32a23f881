// Prints the size of a built playground, and how soon a result follows a keystroke in each example.
//
//   node bench.mjs SITE
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { startSite } from "./tests/site.mjs";

const KEYSTROKES = 30;
const folder = process.argv[2];

for (const name of ["krm_expand_bg.wasm", "main.js"]) {
  const content = readFileSync(join(folder, name));
  const [plain, gzipped] = [content, gzipSync(content)].map((bytes) => (bytes.length / 2 ** 20).toFixed(2));
  console.log(`${name}: ${plain} MiB, ${gzipped} MiB gzipped`);
}

/** Runs in the page. It notes the time from each key's event to the first frame after the page has shown the result. */
function recordDelays() {
  window.delays = [];
  let pressedAt = 0;
  document.addEventListener("keydown", (event) => (pressedAt = event.timeStamp), { capture: true });
  const results = document.getElementById("results");
  const observer = new MutationObserver(() => {
    if (results.ariaBusy === "false") {
      requestAnimationFrame(() => window.delays.push(performance.now() - pressedAt));
    }
  });
  observer.observe(results, { attributeFilter: ["aria-busy"] });
}

const site = await startSite(folder);
const first = await site.open();
console.log(`First result: ${Math.round(await first.page.evaluate(() => performance.now()))} ms after the page was asked for`);
const examples = await first.examples();
await first.page.context().close();

console.log(`${"Keystroke to result, ms".padEnd(40)}median slowest`);
for (const example of examples) {
  const playground = await site.open();
  const { page } = playground;
  await playground.pick(example);
  // Each key changes the parent's name, and so the name of each child.
  await playground.goToEndOf("parents.yaml", /^ {2}name: /);
  await playground.waitForResult();
  await page.evaluate(recordDelays);
  for (let count = 1; count <= KEYSTROKES; count++) {
    await page.keyboard.press(count % 2 === 1 ? "x" : "Backspace");
    await page.waitForFunction((expected) => window.delays.length === expected, count);
    if ((await page.locator("#problems .error").count()) > 0) {
      throw new Error(`${example}: ${await page.textContent("#problems")}`);
    }
  }
  const delays = (await page.evaluate(() => window.delays)).sort((a, b) => a - b);
  const figures = [delays[KEYSTROKES / 2], delays.at(-1)].map((delay) => String(Math.round(delay)).padStart(6));
  console.log(example.padEnd(40) + figures.join("  "));
  await page.context().close();
}
await site.stop();
