// Hands the visitor an archive of the playground's files.
import { strToU8, zipSync } from "fflate";

import functionConfig from "../../kustomization-examples/quickstart/expand.yaml";
import { create, say } from "./dom";
import { kustomizationOf, withRewritten } from "./kustomization";
import type { Download } from "./protocol";
import type { File } from "./state";

const FOLDER = "krm-expand-example";

/** There is no `download` while the files have an error. They are then saved as they are. */
export function deliver(files: File[], download: Download | null): void {
  if (download === null) {
    saveArchive(files);
    say("The archive has your files, but it does not build until their errors are mended.");
    return;
  }
  if ("obstacle" in download) {
    say(`Nothing was downloaded, because it would not build into these children. ${download.obstacle}`);
    return;
  }
  const names = download.rewritten.map((file) => file.name);
  const originals = files.filter((file) => names.includes(file.name)).map(({ name, text }) => ({ name: `${name}.orig`, text }));
  saveArchive(withRewritten(files, download.rewritten), originals);
  const remark = `So that kustomize gives these children, the archive has quotes or names added to ${names.join(", ")}. Your own text is beside it, as .orig.`;
  say(names.length === 0 ? "" : remark);
}

function saveArchive(files: File[], originals: File[] = []): void {
  const all = [
    ...files,
    ...originals,
    { name: "expand.yaml", text: functionConfig },
    { name: "kustomization.yaml", text: kustomizationOf(files) },
  ];
  const entries = Object.fromEntries(all.map((file) => [`${FOLDER}/${file.name}`, strToU8(file.text)]));
  const link = create("a", "");
  link.href = URL.createObjectURL(new Blob([new Uint8Array(zipSync(entries))], { type: "application/zip" }));
  link.download = `${FOLDER}.zip`;
  link.click();
  URL.revokeObjectURL(link.href);
}
