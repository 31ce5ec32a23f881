// What the tests of the page share: one site for each file of tests, and some inputs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { after, test } from "node:test";
import { deflateRawSync, inflateRawSync } from "node:zlib";

import { REPOSITORY, setting, startSite } from "./site.mjs";

export const binary = setting("KRM_EXPAND_BINARY");
export const site = await startSite(setting("PLAYGROUND_SITE"));
export const scratch = mkdtempSync(join(tmpdir(), "playground-"));
after(async () => {
  await site.stop();
  rmSync(scratch, { recursive: true });
});

/** Each test also shows that the page logged no error, and asked only for its own files. */
export function visit(title, steps, { link, ...options } = {}) {
  test(title, async () => {
    const playground = await site.open(link, options);
    await steps(playground, playground.page);
    assert.deepEqual(playground.errors, []);
    assert.deepEqual(
      playground.requests.filter((url) => !url.startsWith(site.url) || url.includes("?")),
      [],
    );
    await playground.page.context().close();
  });
}

export function linkTo(state) {
  const whole = { parents: "", values: "", pinned: null, view: "children", ...state };
  return `${site.url}#v1:${deflateRawSync(JSON.stringify(whole)).toString("base64url")}`;
}

export function stateIn(link) {
  return JSON.parse(inflateRawSync(Buffer.from(new URL(link).hash.slice("#v1:".length), "base64url")));
}

export const PARENT = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: one}\n";

export function starlark(body) {
  return `apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: thing}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Thing, spec: {}}
  starlark:
    source: |
      def expand(parent, ctx):
          ${body.join("\n          ")}
          return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "finished"}}]
`;
}

export const WEB_APP = readFileSync(join(REPOSITORY, "kustomization-examples/quickstart/resources/definition.yaml"), "utf8");
export const HELLO = readFileSync(join(REPOSITORY, "kustomization-examples/quickstart/resources/hello.yaml"), "utf8");

export function config(spec) {
  return `apiVersion: krm-expand.dev/v1alpha1\nkind: ExpandConfig\nmetadata: {name: values}\nspec: ${spec}\n`;
}

/** Downloads the files, and shows that kustomize builds them into the page's objects. Returns the folder and the output. */
export async function assertDownloadBuilds(playground, title) {
  const { page } = playground;
  // The pinned output is all of it, which the editor does not show at once.
  await page.click("#pin");
  await playground.waitForResult();
  await page.click("#share");
  const state = stateIn(page.url());
  assert.notEqual(state.pinned, null, title);

  const folder = await playground.downloadTo(mkdtempSync(join(scratch, "download-")));
  const env = { ...process.env, PATH: dirname(binary) + delimiter + process.env.PATH };
  const built = execFileSync("kustomize", ["build", "--enable-alpha-plugins", "--enable-exec", folder], { env, encoding: "utf8" });
  const digest = (input) => execFileSync("python3", [join(REPOSITORY, "bench/digest.py")], { input, encoding: "utf8" });
  assert.equal(digest(built), digest(state.pinned), title);
  return { folder, state, built };
}
