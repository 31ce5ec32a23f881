// What a visitor has typed is not lost, and it leaves the page whole.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { REPOSITORY } from "./site.mjs";
import { HELLO, PARENT, WEB_APP, assertDownloadBuilds, linkTo, site, starlark, visit } from "./visit.mjs";

const KRO = "A kro definition, unchanged";

async function editImage(playground, suffix) {
  await playground.goToEndOf("parents.yaml", "nginx:1.29");
  await playground.page.keyboard.insertText(suffix);
}

function drafts(page) {
  return page.locator("#drafts option", { hasText: "WebApp" });
}

visit("an edit outlasts a reload, the Back button and the pick of another example", async (playground, page) => {
  await playground.pick(KRO);
  await playground.pick("A small web app");
  // With its clock stopped, the page cannot run any timer between the edit and the reload.
  await page.evaluate(() => (window.setTimeout = () => 0));
  await editImage(playground, "-mine");
  await page.reload();
  await playground.shows("#parents", "nginx:1.29-mine");

  await page.goBack();
  await playground.shows("#parents", "billing");
  await playground.pick("A ported Python hook");
  await playground.pick(await drafts(page).textContent());
  await playground.shows("#children", "nginx:1.29-mine");
});

visit("a wrong pick is undone, and a later visit opens the last draft", async (playground, page) => {
  await editImage(playground, "-mine");
  await playground.pick(KRO);
  await page.getByRole("button", { name: "Undo" }).click();
  await playground.shows("#children", "nginx:1.29-mine");

  const other = await page.context().newPage();
  await other.goto(site.url);
  await other.locator("#parents .cm-line", { hasText: "nginx:1.29-mine" }).click();
  await other.keyboard.press("End");
  await other.keyboard.insertText("-there");
  await page.waitForFunction(() => Object.values(localStorage).join().includes("-there"));
  await other.close();

  // The first tab does not save over what the second has done.
  await editImage(playground, "-here");
  await playground.pick(await drafts(page).nth(1).getAttribute("value"));
  await playground.shows("#parents", "nginx:1.29-mine-there");
  await playground.pick(await drafts(page).first().getAttribute("value"));
  await playground.shows("#parents", "nginx:1.29-mine-here");

  page.once("dialog", (dialog) => dialog.accept());
  await playground.pick("Delete all drafts…");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

visit("a draft of format 1 opens, and a full storage is reported", async (playground, page) => {
  const draft = readFileSync(join(REPOSITORY, "tests/fixtures/playground-draft-1.json"), "utf8");
  await page.evaluate((text) => {
    localStorage.setItem("krm-expand-draft-v1:1-2", text);
    localStorage.setItem("krm-expand-draft-v1:damaged", "{");
  }, draft);
  await playground.pick(KRO);
  await playground.pick("1-2");
  await playground.shows("#children", "from-a-draft");
  await playground.shows("#definition", "kept");

  await page.evaluate(() => {
    Storage.prototype.setItem = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  });
  await playground.replaceText("parents.yaml", HELLO);
  await playground.shows("#notice", "cannot keep a draft");
});

visit("files are added, renamed and removed, from a blank start", async (playground, page) => {
  await playground.pick("A blank page");
  assert.equal(await playground.verdict(), "No parent to expand");
  assert.ok(await page.getByRole("button", { name: "Remove" }).isDisabled());
  const definition = starlark(["print(NAME)"]).replace("def expand", 'load("lib/names.star", "NAME")\n      def expand');
  await playground.replaceText("definition.yaml", definition);
  await playground.replaceText("parents.yaml", PARENT);
  await playground.shows("#problems", "Hint: correct the name, or add the file `lib/names.star`");

  for (const [name, fault] of [["../a.star", "Use letters"], ["Parents.yaml", "taken"], ["definition.yaml", "taken"]]) {
    await playground.nameFile("Add", name);
    await playground.shows("#name-fault", fault);
    await page.getByRole("button", { name: "Cancel" }).click();
  }
  await playground.nameFile("Add", "names.star");
  await page.keyboard.insertText('NAME = "from a module"');
  await playground.nameFile("Rename", "lib/names.star");
  assert.deepEqual(await playground.fileTabs(), ["definition.yaml", "lib/names.star"]);

  // What a script prints is no problem.
  assert.equal(await playground.verdict(), "Valid");
  await playground.shows("#problems .info", /printed.*from a module/);
  assert.equal(await page.locator('.cm-lintRange, .tab[data-mark="warning"], .tab[data-mark="error"]').count(), 0);

  await page.getByRole("button", { name: "Remove" }).click();
  assert.deepEqual(await playground.fileTabs(), ["definition.yaml"]);
  assert.equal(await playground.verdict(), "No new output");
  await page.getByRole("button", { name: "Undo" }).click();
  assert.equal(await playground.verdict(), "Valid");
});

function thingWithModule(file) {
  return starlark([]).replace(/source: \|[\s\S]*/, `file: ${file}\n`);
}

const NEIGHBOURS = [
  { name: "kinds/thing.yaml", text: thingWithModule("main.star") },
  { name: "kinds/main.star", text: 'load("lib/a.star", "A")\ndef expand(parent, ctx):\n    return [A]\n' },
  { name: "kinds/lib/a.star", text: 'load("b.star", "B")\nA = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": B}}\n' },
  { name: "kinds/lib/b.star", text: 'B = "neighbour"\n' },
];

visit("a download builds into what the page shows, however kustomize would read the files", async (playground, page) => {
  const one = (text) => [{ name: "definition.yaml", text }];
  const withTag = WEB_APP.replace("      replicas: integer", "      tag: string\n      replicas: integer").replace(
    "${schema.spec.image}",
    "app:${schema.spec.tag}",
  );
  const dated = `# Mine.\n${HELLO}  tag: 2026-01-15\n`;
  await playground.follow(linkTo({ definition: one(withTag), parents: dated }));
  const { folder, built } = await assertDownloadBuilds(playground, "a date");
  assert.match(built, /image: app:2026-01-15\n/);
  assert.equal(readFileSync(join(folder, "parents.yaml.orig"), "utf8"), dated);
  await playground.shows("#notice", "parents.yaml");

  const namesake = { name: "thing.yaml", text: starlark(["pass"]).replace("{name: thing}", "{name: webapp}") };
  const ports = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ports}\ndata: {80: web}\n";
  for (const [title, definition, parents] of [
    ["two definitions of one name", [...one(WEB_APP), namesake], `${HELLO}---\n${PARENT}`],
    ["a definition with no name", one(WEB_APP.replace("metadata:\n  name: webapp\n", "")), HELLO],
    ["no definition, and a number as a key", one(""), ports],
    ["modules that load their neighbours", NEIGHBOURS, PARENT],
  ]) {
    await playground.follow(linkTo({ definition, parents }));
    await assertDownloadBuilds(playground, title);
  }

  await playground.follow(linkTo({ definition: [...NEIGHBOURS, { name: "b/b.star", text: "" }], parents: PARENT }));
  await page.click("#download");
  await playground.shows("#notice", /Nothing was downloaded.*each module a file name/);
});

visit("Share reports only a link that opens", async (playground, page) => {
  const comment = (bytes) => randomBytes(bytes).toString("base64").replace(/.{1,100}/g, "# $&\n");
  await playground.nameFile("Add", "large.star");
  await playground.pasteInto("large.star", comment(700_000));
  await page.click("#share");
  await playground.shows("#notice", "holds all your files");
  const elsewhere = await site.open(page.url());
  assert.deepEqual(await elsewhere.fileTabs(), ["definition.yaml", "large.star"]);
  await elsewhere.page.context().close();

  // The first is too long as an address. The second is short, but unpacks into too much.
  for (const text of [comment(800_000), `#${" ".repeat(999)}\n`.repeat(4200)]) {
    await playground.pasteInto("large.star", text);
    await page.click("#share");
    await playground.shows("#notice", "too large for a link");
    assert.equal(page.url(), site.url);
  }
});
