// In Chromium, `run_function` must give the same bytes as the binary.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";

import { REPOSITORY, setting, startSite } from "./site.mjs";

const binary = setting("KRM_EXPAND_BINARY");
const site = await startSite(setting("PLAYGROUND_SITE"));
const playground = await site.open();
const scratch = mkdtempSync(join(tmpdir(), "playground-"));
after(async () => {
  await site.stop();
  rmSync(scratch, { recursive: true });
});

/** Returns the output on which both agree. */
async function assertSameBytes(input) {
  const native = spawnSync(binary, { input, cwd: scratch, encoding: "utf8", maxBuffer: Infinity });
  const inBrowser = await playground.page.evaluate(async (resourceList) => {
    const module = await import("./krm_expand.js");
    await module.default();
    return module.run_function(resourceList);
  }, input);
  assert.equal(inBrowser, native.stdout);
  return inBrowser;
}

/** Runs kustomize with a function that also keeps each ResourceList that it gets, and returns those. */
function inputsOfKustomize(kustomization) {
  const folder = mkdtempSync(join(scratch, "recorded-"));
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/krm-expand"), '#!/bin/sh\ntee "$RECORDED/$$.yaml" | "$KRM_EXPAND_BINARY"\n');
  chmodSync(join(folder, "bin/krm-expand"), 0o755);
  const PATH = join(folder, "bin") + delimiter + process.env.PATH;
  const env = { ...process.env, PATH, RECORDED: folder, KRM_EXPAND_BINARY: binary };
  execFileSync("kustomize", ["build", "--enable-alpha-plugins", "--enable-exec", kustomization], { env });
  const names = readdirSync(folder).filter((name) => name.endsWith(".yaml"));
  assert.notEqual(names.length, 0);
  return names.map((name) => readFileSync(join(folder, name), "utf8"));
}

function workload(count, engine) {
  const parents = execFileSync("python3", [join(REPOSITORY, "bench/gen.py"), String(count), "--list"], { encoding: "utf8" });
  const definition = readFileSync(join(REPOSITORY, `bench/krm-expand/${engine}.yaml`), "utf8");
  return `${parents}- ${definition.trimEnd().replaceAll("\n", "\n  ")}\n`;
}

for (const example of [
  "quickstart",
  "kro",
  "overlays/nonprod",
  "overlays/prod",
  "platform-overlays/overlays/nonprod",
  "platform-overlays/overlays/prod",
]) {
  test(`the example ${example}`, async () => {
    for (const input of inputsOfKustomize(join(REPOSITORY, "kustomization-examples", example))) {
      assert.match(await assertSameBytes(input), /^items:\n- /m);
    }
  });
}

test("the download of each example on the page", async () => {
  for (const [position, example] of (await playground.examples()).entries()) {
    await playground.pick(example);
    for (const input of inputsOfKustomize(await playground.downloadTo(join(scratch, `download-${position}`)))) {
      assert.match(await assertSameBytes(input), /^items:\n- /m);
    }
  }
});

for (const engine of ["template", "starlark"]) {
  test(`the workload of 1,000 parents, with the ${engine} definition`, async () => {
    const output = await assertSameBytes(workload(1000, engine));
    assert.equal(output.match(/^- apiVersion: /gm).length, 4750);
  });

  test(`an error, with the ${engine} definition`, async () => {
    const output = await assertSameBytes(workload(3, engine).replace("replicas: 1", "replicas: many"));
    assert.match(output, /severity: error/);
  });
}

test("input that is empty, broken, saved on Windows or nested too deeply", async () => {
  const windows = `\uFEFF${workload(3, "template").replaceAll("\n", "\r\n")}`;
  assert.match(await assertSameBytes(windows), /kind: Deployment/);
  for (const input of ["", "items: [", "[".repeat(100_000)]) {
    assert.match(await assertSameBytes(input), /severity: error/);
  }
});
