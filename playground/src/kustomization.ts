// Lays the playground's files out as a kustomization.
import type { File } from "./state";

const MODULES_NAME = "krm-expand-modules";
const MODULES_LABEL = "krm-expand.dev/modules";

const isModule = (file: File): boolean => file.name.endsWith(".star");

export function withRewritten(files: File[], rewritten: File[]): File[] {
  return files.map((file) => rewritten.find((other) => other.name === file.name) ?? file);
}

/** A ConfigMap has no folders. Any `load()` finds a module by its last name, so that is its key unless two share it. */
function modulesByKey(files: File[]): Map<string, File> {
  const lastName = (file: File): string => file.name.slice(file.name.lastIndexOf("/") + 1);
  const modules = new Map<string, File>();
  for (const module of files.filter(isModule)) {
    const isShared = files.some((other) => other !== module && lastName(other) === lastName(module));
    modules.set(isShared ? module.name.replaceAll("/", "-") : lastName(module), module);
  }
  return modules;
}

/** Returns the files as the function gets them from kustomize: the modules are in a ConfigMap. */
export function asFunctionInput(files: File[]): File[] {
  const configMap = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: MODULES_NAME, labels: { [MODULES_LABEL]: "true" } },
    data: Object.fromEntries([...modulesByKey(files)].map(([key, module]) => [key, module.text])),
  };
  return [...files.filter((file) => !isModule(file)), { name: "kustomization.yaml", text: JSON.stringify(configMap) }];
}

export function kustomizationOf(files: File[]): string {
  const lines = [
    "# With krm-expand on PATH, run: kustomize build --enable-alpha-plugins --enable-exec .",
    "apiVersion: kustomize.config.k8s.io/v1beta1",
    "kind: Kustomization",
    "transformers:",
    "  - expand.yaml",
    "resources:",
  ];
  for (const file of files.filter((file) => !isModule(file))) {
    lines.push(`  - ${file.name}`);
  }
  const modules = modulesByKey(files);
  if (modules.size > 0) {
    lines.push(
      "# kustomize does not tell a function where its files are, so Starlark modules travel in a ConfigMap.",
      "configMapGenerator:",
      `  - name: ${MODULES_NAME}`,
      `    options: {labels: {${MODULES_LABEL}: "true"}}`,
      "    files:",
    );
    for (const [key, module] of modules) {
      lines.push(`      - ${key}=${module.name}`);
    }
  }
  return lines.join("\n") + "\n";
}
