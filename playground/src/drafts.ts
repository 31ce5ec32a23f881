// Keeps each piece of work in the browser's storage, where neither a reload nor the Back button can replace it.
import { type State, isState } from "./state";

/** A draft is a stored format, so every later page must open those under this prefix. */
const PREFIX = "krm-expand-draft-v1:";
const MAX_DRAFTS = 20;

export interface Draft {
  id: string;
  /** The milliseconds since 1970. */
  savedAt: number;
  state: State;
}

/** Returns the newest first. There are none if the browser denies the page its storage. */
export function listDrafts(): Draft[] {
  const drafts: Draft[] = [];
  try {
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(PREFIX))) {
      const draft = read(key.slice(PREFIX.length));
      if (draft !== null) {
        drafts.push(draft);
      }
    }
  } catch {
    return [];
  }
  return drafts.sort((a, b) => b.savedAt - a.savedAt);
}

function read(id: string): Draft | null {
  try {
    const { savedAt, state } = JSON.parse(localStorage.getItem(PREFIX + id) ?? "") as Record<string, unknown>;
    return typeof savedAt === "number" && isState(state) ? { id, savedAt, state } : null;
  } catch {
    return null;
  }
}

/**
 * Saves over `previous`. If there is none, or another tab has saved over it since, this starts a new draft. Returns null
 * if the storage is full or denied.
 */
export function saveDraft(state: State, previous: Draft | null): Draft | null {
  const continues = previous !== null && read(previous.id)?.savedAt === previous.savedAt;
  const id = continues ? previous.id : crypto.getRandomValues(new Uint32Array(2)).join("-");
  const savedAt = Date.now();
  try {
    localStorage.setItem(PREFIX + id, JSON.stringify({ savedAt, state }));
  } catch {
    return null;
  }
  if (!continues) {
    deleteDrafts(listDrafts().slice(MAX_DRAFTS));
  }
  return { id, savedAt, state };
}

export function deleteDrafts(drafts: Draft[]): void {
  for (const { id } of drafts) {
    localStorage.removeItem(PREFIX + id);
  }
}

/** Names a draft by the kind of its first parent, or else by its first file. */
export function titleOf({ savedAt, state }: Draft): string {
  const subject = /^kind: *(\w+)/m.exec(state.parents)?.[1] ?? state.definition[0]?.name ?? "";
  return `${subject}, ${new Date(savedAt).toLocaleString(undefined, { dateStyle: "short", timeStyle: "medium" })}`;
}
