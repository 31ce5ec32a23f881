// The messages between the page and its worker.
import type { File, View } from "./state";

export interface Place {
  file?: string;
  line?: number;
  column?: number;
}

/** This is the form that `krm-expand check --format json` prints. */
export interface Problem extends Place {
  /** Among the diagnostics, `info` is a line that a script has printed. */
  severity: "error" | "warning" | "info";
  message: string;
  object?: { kind: string; name: string };
  field?: string;
  hint?: string;
  related: (Place & { label: string })[];
}

export interface Request {
  files: File[];
  view: View;
  pinned: string | null;
  /** The line of the output to explain. */
  line: number | null;
  wantsDownload: boolean;
}

/** What the run has expanded and checked, and what it has not. */
export interface Coverage {
  expandedParents: number;
  waitingParents: number;
  undefinedKinds: string[];
  liveKinds: string[];
  uncheckedKinds: string[];
}

/** The files that kustomize needs in another spelling, or else why it cannot build the output. */
export type Download = { rewritten: File[] } | { obstacle: string };

export interface Result {
  /** This is null after an error, since there is never a part of an output. */
  output: string | null;
  diagnostics: Problem[];
  /** These tell of the gaps in the coverage. */
  notes: Problem[];
  coverage: Coverage | null;
  download: Download | null;
  /** The text of the CRD or of the diff, if that view was asked for. */
  otherView: string | null;
  explanation: string | null;
}

export type ToWorker = { module: WebAssembly.Module } | { request: Request };
/** `reached` is the Starlark statement that is running. A worker that has failed cannot be used again. */
export type FromWorker = { isReady: true } | { reached: Place | null } | { result: Result } | { failure: string };
