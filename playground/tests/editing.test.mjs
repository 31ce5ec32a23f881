// The editors keep their place, and stay usable in a small window.
import assert from "node:assert/strict";

import { PARENT, linkTo, starlark, stateIn, visit } from "./visit.mjs";

/** Returns the number of the line at the top of the children, once the editor has drawn itself. */
function topLine(page) {
  return page.evaluate(async () => {
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    const { top } = document.querySelector("#children .cm-scroller").getBoundingClientRect();
    const numbers = [...document.querySelectorAll("#children .cm-lineNumbers .cm-gutterElement")];
    return Number(numbers.find((number) => number.getBoundingClientRect().bottom > top + 1).textContent);
  });
}

visit("the children keep their place while one types, and when a line is clicked", async (playground, page) => {
  await playground.pick("A web service, with Kubernetes types");
  await page.locator("#children .cm-scroller").evaluate((scroller) => (scroller.scrollTop = 600));
  const before = await topLine(page);
  assert.ok(before > 20, String(before));
  // The name is in the first child and in the last.
  await playground.goToEndOf("parents.yaml", /^ {2}name: /);
  await page.keyboard.type("xy");
  assert.equal(await playground.verdict(), "Valid");
  assert.equal(await topLine(page), before);

  const box = await page.locator("#children").boundingBox();
  await page.mouse.click(box.x + 200, box.y + box.height - 15);
  await page.locator("#origin button").first().waitFor();
  assert.deepEqual(await page.locator("#children").boundingBox(), box);
  assert.equal(await topLine(page), before);
});

visit(
  "Enter keeps the indentation of inline Starlark",
  async (playground, page) => {
    await playground.goToEndOf("definition.yaml", "source: |");
    await page.keyboard.type("\nLIMIT = 1");
    await playground.goToEndOf("definition.yaml", "x = 0");
    await page.keyboard.type("\n\nif x < LIMIT:\nx = 1\nx = 2");
    assert.equal(await playground.verdict(), "Valid");
    await page.click("#share");
    const typed = `    source: |
      LIMIT = 1
      def expand(parent, ctx):
          x = 0

          if x < LIMIT:
              x = 1
              x = 2
`;
    const [{ text }] = stateIn(page.url()).definition;
    assert.ok(text.includes(typed), text);
  },
  { link: linkTo({ definition: [{ name: "definition.yaml", text: starlark(["x = 0"]) }], parents: PARENT }) },
);

visit("the tab of a file with an error has a mark, until it is mended", async (playground, page) => {
  const marked = () =>
    page
      .locator("#definition-tabs button")
      .evaluateAll((tabs) => tabs.filter((tab) => getComputedStyle(tab, "::after").content !== "none").map((tab) => tab.textContent));
  await playground.pick("A ported Python hook");
  await page.getByRole("tab", { name: "queue.star" }).click();
  await playground.editor("queue.star").focus();
  await page.keyboard.insertText("(\n");
  await playground.waitForResult();
  assert.deepEqual(await marked(), ["queue.star"]);
  await page.keyboard.press("ControlOrMeta+z");
  await playground.waitForResult();
  assert.deepEqual(await marked(), []);
});

visit(
  "on a phone that lies on its side, the page scrolls and each editor shows some lines",
  async (playground, page) => {
    await playground.pick("A project, in Starlark");
    for (const editor of ["#definition", "#parents", "#values", "#children"]) {
      const { height } = await page.locator(editor).boundingBox();
      assert.ok(height >= 120, `${editor} is ${height} px high`);
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 844);
    await page.mouse.move(100, 20);
    await page.mouse.wheel(0, 1000);
    await page.waitForFunction(() => document.querySelector("#values").getBoundingClientRect().bottom <= innerHeight);
  },
  { viewport: { width: 844, height: 390 } },
);
