// The page says no more of a result than is so, and advises only what can be done on it.
import assert from "node:assert/strict";

import { HELLO, PARENT, WEB_APP, config, linkTo, starlark, visit } from "./visit.mjs";

const withDefinition = (text, parents = HELLO, values = "") => linkTo({ definition: [{ name: "definition.yaml", text }], parents, values });

visit("what was not expanded or not checked is not called valid", async (playground, page) => {
  await playground.replaceText("definition.yaml", starlark(["pass"]).replace("example.com", "other.org"));
  assert.equal(await playground.verdict(), "No definition matches WebApp");
  assert.equal(await page.locator("#parents .cm-line:has(.cm-lintRange-warning)").textContent(), "kind: WebApp");

  const live = WEB_APP.replace("spec:\n", "spec:\n  mode: Live\n");
  const widget = starlark(["pass"]).replace('"v1", "kind": "ConfigMap"', '"other.org/v1", "kind": "Widget"');
  const waiting = WEB_APP.replace("          ports:", "          clusterIP: ${deployment.metadata.uid}\n          ports:");
  const plain = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: plain}\n";
  for (const [link, verdict, note] of [
    [withDefinition(starlark(["pass"])), "No definition matches WebApp", /has no definition/],
    [withDefinition(live), "Live, so not expanded: WebApp", /set `expandLive: true`/],
    [withDefinition(live, HELLO, config("{expandLive: true}")), "Valid", /^$/],
    [withDefinition(waiting, HELLO, config("{unknowns: Partial}")), "Some children wait for a cluster", /cluster/],
    [withDefinition(waiting, HELLO, config("{unknowns: PassThrough}")), "Some children wait for a cluster", /only a cluster has/],
    [withDefinition(widget, PARENT), "No schema to check Widget", /no schema is known for Widget.*add its CRD/],
    [withDefinition(WEB_APP, plain), "No parent to expand", /ConfigMap is no kind that is defined here/],
  ]) {
    await playground.follow(link);
    assert.equal(await playground.verdict(), verdict);
    assert.match(await page.textContent("#problems"), note);
  }
});

visit("the results of earlier files do not look current", async (playground, page) => {
  await page.getByRole("tab", { name: "CRD" }).click();
  await playground.shows("#crd", "webapps.example.com");
  await page.getByRole("tab", { name: "Children" }).click();
  await playground.replaceText("parents.yaml", `${HELLO}---\n${PARENT}`);
  await playground.waitForResult();

  await playground.replaceText("definition.yaml", starlark(["for a in range(100000):", '    sorted(("ab" * 2000000).elems())']));
  await playground.shows("#status", "Expanding…");
  assert.ok((await playground.editor("Children").evaluate((element) => getComputedStyle(element).opacity)) < 0.5);
  await page.getByRole("tab", { name: "CRD" }).click();
  assert.equal(await playground.editor("CRD").textContent(), "");
  assert.equal(await playground.verdict(), "No new output");
  assert.match(await playground.editor("CRD").textContent(), /^# There is no CRD/);
});

visit("no hint needs a flag, a command or a disk", async (playground, page) => {
  const modules = `apiVersion: v1
kind: ConfigMap
metadata: {name: modules, labels: {krm-expand.dev/modules: "true"}}
data: {lib/names.star: "NAME = 1"}
`;
  const loading = starlark(["pass"]).replace("def expand", 'load("lib/names.star", "NAME")\n      def expand');
  for (const [link, hint] of [
    [withDefinition(WEB_APP.replace("schema.spec.image", "values.image")), "set `image` under `values` in the ExpandConfig"],
    [withDefinition(starlark(['ctx.values["image"]']), PARENT), "give it under `values` in the config, or read it with .get()"],
    [withDefinition(WEB_APP.replace("apps/v1", "apps/v1beta1")), "use apps/v1"],
    [withDefinition(WEB_APP.replace("kind: Service", "kind: Servise")), "did you mean `Service`?"],
    [withDefinition(WEB_APP, "image: nginx\n"), "give it an apiVersion and a kind"],
    [withDefinition(WEB_APP, HELLO, config("{paths: [kinds]}")), "remove `paths`, since every file here is read"],
    [withDefinition(WEB_APP, config("{values: {a: 1}}").replace("values}", "other}"), config("{values: {a: 2}}")), "merge the two into one"],
    [withDefinition(`${loading}---\n${modules}`, PARENT), "a ConfigMap's key cannot have a `/`, so call it `lib-names.star`"],
  ]) {
    await playground.follow(link);
    assert.deepEqual(await page.locator("#problems .detail", { hasText: "Hint:" }).allTextContents(), [`Hint: ${hint}`]);
  }
});
