// All that a link carries, and its form in the link's fragment.
import { deflateSync, inflateSync, strFromU8, strToU8 } from "fflate";

export interface File {
  name: string;
  text: string;
}

export const VIEWS = ["children", "crd", "diff"] as const;
export type View = (typeof VIEWS)[number];

export interface State {
  /** The definition comes first. Libraries and Starlark modules may follow. */
  definition: File[];
  parents: string;
  values: string;
  /** The output that the diff compares with. */
  pinned: string | null;
  view: View;
}

export const PARENTS_FILE = "parents.yaml";
export const VALUES_FILE = "values.yaml";

/** A link is a stored format, so every later page must open one with this prefix. */
const PREFIX = "#v1:";
const MAX_STATE_BYTES = 4 << 20;
/** Firefox opens an address of 1 MiB, and Chromium one of 2 MiB. This leaves room for the site's own address. */
const MAX_FRAGMENT_LENGTH = 1_000_000;
/** A name becomes a path in the download, so it must stay inside that folder. */
const FILE_NAME = /^(\w[\w-]*\/)*\w[\w-]*\.(yaml|star)$/;
const RESERVED_NAMES = [PARENTS_FILE, VALUES_FILE, "kustomization.yaml", "expand.yaml"];

export function filesOf(state: State): File[] {
  return [...state.definition, { name: PARENTS_FILE, text: state.parents }, { name: VALUES_FILE, text: state.values }];
}

/** Returns why a file cannot have this name beside the others, or null if it can. */
export function faultInName(name: string, others: File[]): string | null {
  if (!FILE_NAME.test(name)) {
    return "Use letters, digits, “-” and “_”, with “/” after a folder, and end in .yaml or .star.";
  }
  // The download may be unpacked on a disk that does not tell capitals from small letters.
  const taken = [...others.map((file) => file.name), ...RESERVED_NAMES];
  return taken.some((other) => other.toLowerCase() === name.toLowerCase()) ? "That name is taken." : null;
}

/** Returns null if the link would be too long to open. */
export function toFragment(state: State): string | null {
  const bytes = strToU8(JSON.stringify(state));
  if (bytes.length > MAX_STATE_BYTES) {
    return null;
  }
  const compressed = strFromU8(deflateSync(bytes), true);
  const fragment = PREFIX + btoa(compressed).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return fragment.length > MAX_FRAGMENT_LENGTH ? null : fragment;
}

/** Throws an error whose message is for the visitor. */
export function fromFragment(fragment: string): State {
  if (!fragment.startsWith(PREFIX)) {
    throw new Error("This link is not from this version of the playground.");
  }
  let parsed: unknown;
  try {
    const compressed = atob(fragment.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
    parsed = JSON.parse(strFromU8(inflateSync(strToU8(compressed, true), { out: new Uint8Array(MAX_STATE_BYTES) })));
  } catch {
    throw new Error("This link is damaged. It may have been cut short when it was copied.");
  }
  if (!isState(parsed)) {
    throw new Error("This link does not hold a playground's files.");
  }
  return parsed;
}

export function isState(value: unknown): value is State {
  const { definition, parents, values, pinned, view } = (value ?? {}) as Record<string, unknown>;
  if (!Array.isArray(definition) || definition.length === 0 || !definition.every(isFile)) {
    return false;
  }
  const names = [...definition.map((file) => file.name), ...RESERVED_NAMES];
  return (
    new Set(names).size === names.length &&
    typeof parents === "string" &&
    typeof values === "string" &&
    (pinned === null || typeof pinned === "string") &&
    VIEWS.includes(view as View)
  );
}

function isFile(value: unknown): value is File {
  const { name, text } = (value ?? {}) as Record<string, unknown>;
  return typeof name === "string" && FILE_NAME.test(name) && typeof text === "string";
}
