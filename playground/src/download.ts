// Packs the playground's files as a kustomization.
import { strToU8, zipSync } from "fflate";

import functionConfig from "../../kustomization-examples/quickstart/expand.yaml";
import type { File } from "./state";

export const FOLDER = "krm-expand-example";

export function zipOf(files: File[]): Blob {
  const all = [
    ...files,
    { name: "expand.yaml", text: functionConfig },
    { name: "kustomization.yaml", text: kustomizationOf(files) },
  ];
  const entries = Object.fromEntries(all.map((file) => [`${FOLDER}/${file.name}`, strToU8(file.text)]));
  return new Blob([new Uint8Array(zipSync(entries))], { type: "application/zip" });
}

function kustomizationOf(files: File[]): string {
  const lines = [
    "# With krm-expand on PATH, run: kustomize build --enable-alpha-plugins --enable-exec .",
    "apiVersion: kustomize.config.k8s.io/v1beta1",
    "kind: Kustomization",
    "transformers:",
    "  - expand.yaml",
    "resources:",
  ];
  for (const file of files.filter((file) => file.name.endsWith(".yaml"))) {
    lines.push(`  - ${file.name}`);
  }
  const modules = files.filter((file) => file.name.endsWith(".star"));
  if (modules.length > 0) {
    lines.push(
      "# kustomize does not tell a function where its files are, so Starlark modules travel in a ConfigMap.",
      "configMapGenerator:",
      "  - name: modules",
      '    options: {labels: {krm-expand.dev/modules: "true"}}',
      "    files:",
    );
    for (const module of modules) {
      lines.push(`      - ${module.name.replaceAll("/", "-")}=${module.name}`);
    }
  }
  return lines.join("\n") + "\n";
}
