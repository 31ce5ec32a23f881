// Bundles the page into the folder that is given. `scripts/build-playground.sh` runs this, after it has put the
// WebAssembly module there.
import { copyFile } from "node:fs/promises";
import { join } from "node:path";

import { build } from "esbuild";

const site = process.argv[2];
await build({
  entryPoints: ["src/main.ts", "src/worker.ts", "src/style.css"],
  outdir: site,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  loader: { ".yaml": "text", ".star": "text" },
  // wasm-bindgen writes this file, and other programs may import it too.
  external: ["./krm_expand.js"],
});
await copyFile("src/index.html", join(site, "index.html"));
