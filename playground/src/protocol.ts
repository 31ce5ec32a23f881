// The messages between the page and its worker.
import type { File, View } from "./state";

export interface Place {
  file?: string;
  line?: number;
  column?: number;
}

/** This is the form that `krm-expand check --format json` prints. */
export interface Problem extends Place {
  severity: "error" | "warning";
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
}

export interface Result {
  /** This is null after an error, since there is never a part of an output. */
  output: string | null;
  diagnostics: Problem[];
  /** The text of the CRD or of the diff, if that view was asked for. */
  otherView: string | null;
  explanation: string | null;
}

export type ToWorker = { module: WebAssembly.Module } | { request: Request };
/** A worker that has failed cannot be used again. */
export type FromWorker = { isReady: true } | { result: Result } | { failure: string };
