// Drives the built site as a visitor would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { REPOSITORY } from "./site.mjs";
import { PARENT, WEB_APP, assertDownloadBuilds, binary, config, linkTo, site, starlark, visit } from "./visit.mjs";

visit("the children follow an edit of the parent, the definition or the values", async (playground, page) => {
  await playground.shows("#children", "image: nginx:1.29");
  await playground.goToEndOf("parents.yaml", "nginx:1.29");
  await page.keyboard.type(".3");
  await playground.shows("#children", "image: nginx:1.29.3");

  await playground.goToEndOf("values.yaml", "values: {}");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("suffix: -prod");
  await playground.goToEndOf("definition.yaml", "name: ${schema.metadata.name}");
  await page.keyboard.type("${values.suffix}");
  await playground.shows("#children", "name: hello-prod");
  await playground.waitForResult();
  assert.equal(await page.textContent("#status"), "Valid");
});

visit("an error is marked at its line, with its hint, until it is mended", async (playground, page) => {
  await playground.goToEndOf("parents.yaml", "nginx:1.29");
  await page.keyboard.insertText("\n  replicaz: 3");
  await playground.shows("#problems", /replicaz[\s\S]*parents.yaml:7[\s\S]*Hint:.*replicas/);
  await playground.waitForResult();
  assert.equal(await page.textContent("#status"), "No new output");
  const mark = page.locator("#parents .cm-lintRange-error").first();
  assert.equal(await page.locator("#parents .cm-line:has(.cm-lintRange-error)").textContent(), "  replicaz: 3");
  await mark.hover();
  await playground.shows(".cm-tooltip-lint", "Hint:");

  await page.getByRole("button", { name: "parents.yaml:7" }).click();
  await page.keyboard.press("Shift+End");
  await page.keyboard.type("replicas: 3");
  await playground.shows("#children", "replicas: 3");
  await page.locator("#problems-pane").waitFor({ state: "hidden" });
  assert.equal(await page.locator(".cm-lintRange-error").count(), 0);
});

visit("a click on a field shows where it came from, and leads to that line", async (playground, page) => {
  await playground.editor("Children").locator(".cm-line", { hasText: "replicas: 2" }).click();
  await playground.shows("#origin", "${schema.spec.replicas}");
  assert.match(await page.textContent("#origin"), /default/);
  await page.locator("#origin").getByRole("button", { name: "definition.yaml:21" }).click();
  await playground.shows("#definition .cm-activeLine", "replicas: ${schema.spec.replicas}");
});

visit("the diff compares with the pinned output, and the CRD is one tab away", async (playground, page) => {
  await page.click("#pin");
  await playground.shows("#diff:not([hidden])", /\S/);
  await playground.replaceText("definition.yaml", WEB_APP.replace("default=2", "default=5"));
  await playground.shows("#diff", /Deployment[\s\S]*replicas.*2.*5/);
  assert.doesNotMatch(await page.textContent("#diff"), /Service/);

  await page.getByRole("tab", { name: "CRD" }).click();
  await playground.shows("#crd", /kind: CustomResourceDefinition[\s\S]*name: webapps.example.com/);
});

visit(
  "a shared link and a reload both restore the whole state",
  async (playground, page) => {
    await page.click("#pin");
    await playground.waitForResult();
    await playground.goToEndOf("parents.yaml", "nginx:1.29");
    await page.keyboard.insertText("-größe-🙂");
    await page.click("#share");
    await playground.shows("#notice", "The link is copied");
    const link = await page.evaluate(() => navigator.clipboard.readText());
    assert.equal(link, page.url());

    await page.reload();
    const elsewhere = await site.open(link);
    for (const opened of [playground, elsewhere]) {
      await opened.shows("#parents", "nginx:1.29-größe-🙂");
      await opened.shows("#diff:not([hidden])", /nginx:1.29.*größe/);
    }
    await elsewhere.page.context().close();
  },
  { permissions: ["clipboard-read", "clipboard-write"] },
);

visit(
  "a link of format 1 opens whole",
  async (playground, page) => {
    await playground.shows("#diff:not([hidden])", /greeting.*hello.*bonjour/);
    await playground.shows("#parents", "name: one");
    await playground.shows("#values", "greeting: bonjour");
    assert.deepEqual(await page.locator("#definition-tabs button").allTextContents(), ["thing.yaml", "lib/thing.star"]);
  },
  { link: site.url + readFileSync(join(REPOSITORY, "tests/fixtures/playground-link-1.txt"), "utf8").trim() },
);

visit("a link that is damaged, or that names a file outside the download, says so", async (playground, page) => {
  for (const [link, complaint] of [
    [linkTo({ definition: [{ name: "a.yaml", text: PARENT }] }).slice(0, -20), "damaged"],
    [linkTo({ definition: [{ name: "../a.yaml", text: "" }] }), "does not hold"],
    [`${site.url}#v2:abc`, "not from this version"],
  ]) {
    await page.goto(link);
    await playground.shows("#notice", complaint);
    await playground.shows("#children", "nginx:1.29");
  }
});

visit("the Back button returns to the files that an example replaced", async (playground, page) => {
  await playground.goToEndOf("parents.yaml", "nginx:1.29");
  await page.keyboard.type("-mine");
  await playground.pick("A kro definition, unchanged");
  await playground.shows("#children", "billing");
  await page.goBack();
  await playground.shows("#children", "nginx:1.29-mine");
});

visit("each example gives the bytes of `render`, and kustomize builds its download into those objects", async (playground, page) => {
  const examples = await playground.examples();
  assert.equal(examples.length, 5);
  for (const example of examples) {
    await playground.pick(example);
    // The project has a child of an AWS controller's kind, whose CRD is not among the files.
    assert.equal(await playground.verdict(), example === "A project, in Starlark" ? "No schema to check Bucket" : "Valid", example);
    assert.equal(await page.locator("#problems :is(.error, .warning)").count(), 0, example);
    const { folder, state } = await assertDownloadBuilds(playground, example);

    const files = [...state.definition.map((file) => file.name), "parents.yaml", "values.yaml"];
    const command = ["render", ...files.filter((name) => name.endsWith(".yaml"))];
    assert.equal(execFileSync(binary, command, { cwd: folder, encoding: "utf8" }), state.pinned, example);
  }
});

for (const [fault, body, message, line, limits = "{}"] of [
  ["loops for ever", ["for a in range(2000000000):", "    for b in range(2000000000):", "        x = b"], /limit of 5000 steps/, /for b|x = b/, "{starlarkSteps: 5000}"],
  ["spends its time in one call", ["for a in range(100000):", '    sorted(("ab" * 2000000).elems())'], /after 5 seconds/, /sorted/],
  ["takes all memory", ['text = "x"', "for a in range(100):", "    text = text * 1100"], /memory/, /text = text/],
  ["calls itself for ever", ["expand(parent, ctx)"], /nest deeper/, /^ +expand/],
]) {
  visit(
    `a script that ${fault} is marked at its line, and the page lives on`,
    async (playground, page) => {
      await playground.shows("#problems", message);
      assert.doesNotMatch(await page.textContent("#problems"), /RuntimeError|unreachable/);
      assert.match(await page.locator("#definition .cm-line:has(.cm-lintRange-error)").first().textContent(), line);
      await playground.replaceText("definition.yaml", starlark(["pass"]));
      await playground.shows("#children", "name: finished");
    },
    { link: linkTo({ definition: [{ name: "definition.yaml", text: starlark(body) }], parents: PARENT, values: config(`{limits: ${limits}}`) }) },
  );
}

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
visit(
  "shared text stays text",
  async (playground, page) => {
    await playground.shows("#diff", "<b>bold</b>");
    await page.getByRole("tab", { name: "Children" }).click();
    await playground.waitForResult();
    await playground.editor("Children").locator(".cm-line", { hasText: "finished" }).click();
    await playground.shows("#origin", "finished");
    await playground.replaceText("definition.yaml", starlark([`fail('${MARKUP}')`]));
    await playground.shows("#problems", MARKUP);
    await page.locator("#definition .cm-lintRange-error").first().hover();
    await playground.shows(".cm-tooltip-lint", MARKUP);
    assert.equal(await page.locator("main img[src], main b").count(), 0);
    assert.equal(await page.title(), "krm-expand playground");
  },
  {
    link: linkTo({
      definition: [{ name: "definition.yaml", text: starlark(["pass"]) }],
      parents: PARENT,
      pinned: `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: finished}\ndata: {text: '${MARKUP}'}\n`,
      view: "diff",
    }),
  },
);

visit("the keyboard reaches every control, and no editor traps it", async (playground, page) => {
  const reached = [];
  while (reached.at(-1) !== "Children" || reached.at(-2) !== "Pin") {
    await page.keyboard.press("Tab");
    reached.push(await page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent));
    assert.ok(reached.length < 20, reached.join(", "));
  }
  const editors = ["definition.yaml", "definition.yaml", "parents.yaml", "values.yaml"];
  assert.deepEqual(reached, ["Open", "Share", "Download", "Add", "Rename", ...editors, "Children", "Pin", "Children"]);

  await page.keyboard.press("ArrowDown");
  await playground.shows("#origin", "Deployment");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("ArrowRight");
  await playground.shows("#crd:not([hidden])", "CustomResourceDefinition");
});

visit(
  "it fits a phone's width, in the dark",
  async (playground, page) => {
    await playground.pick("A project, in Starlark");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.ok(
      background.match(/\d+/g).every((channel) => channel < 64),
      background,
    );
  },
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
);
