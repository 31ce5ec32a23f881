// Runs the expansion away from the page, which can then end a run that takes too long.
import init, { crd, diff, expands_into, explain, follow_scripts, for_kustomize, render } from "./krm_expand.js";
import { asFunctionInput, withRewritten } from "./kustomization";
import type { Download, FromWorker, Place, Request, Result, ToWorker } from "./protocol";
import type { File } from "./state";

const REPORT_INTERVAL_MILLISECONDS = 20;

/** Follows the running script. The page cannot ask a busy worker, so it is told of each new statement, and now and then. */
const progress = {
  places: [] as Place[],
  current: undefined as number | undefined,
  reportAt: 0,

  register(file: string, line: number, column: number): number {
    this.reportAt = 0;
    return this.places.push({ file, line, column }) - 1;
  },

  reach(place: number | undefined): void {
    const startsOrEnds = place === undefined || this.current === undefined;
    this.current = place;
    if (startsOrEnds || Date.now() >= this.reportAt) {
      this.report();
    }
  },

  report(): void {
    this.reportAt = Date.now() + REPORT_INTERVAL_MILLISECONDS;
    self.postMessage({ reached: this.places[this.current ?? -1] ?? null } satisfies FromWorker);
  },
};

function prepareDownload(files: File[], output: string): Download {
  const download = JSON.parse(for_kustomize(JSON.stringify(files))) as Download;
  if ("obstacle" in download) {
    return download;
  }
  if (!expands_into(JSON.stringify(asFunctionInput(withRewritten(files, download.rewritten))), output)) {
    return { obstacle: "Give each definition a name of its own, and each module a file name that no other folder has." };
  }
  return download;
}

function run(request: Request): Result {
  progress.places = [];
  const files = JSON.stringify(request.files);
  const rendered = JSON.parse(render(files)) as Pick<Result, "output" | "diagnostics" | "notes" | "coverage">;
  const { output } = rendered;
  const result: Result = { ...rendered, download: null, otherView: null, explanation: null };
  if (request.view === "crd") {
    result.otherView = crd(files);
  } else if (output !== null && request.view === "diff" && request.pinned !== null) {
    result.otherView = diff(request.pinned, output);
  } else if (output !== null && request.view === "children" && request.line !== null) {
    result.explanation = explain(files, request.line) ?? null;
  }
  if (output !== null && request.wantsDownload) {
    result.download = prepareDownload(request.files, output);
  }
  return result;
}

/** The module traps when it gets no more memory, and the browser throws a RangeError when its own stack is full. */
function causeOf(error: unknown): string {
  if (error instanceof RangeError) {
    return "a value or a call nests too deeply";
  }
  if (error instanceof WebAssembly.RuntimeError) {
    return "it ran out of memory, or krm-expand itself failed on this input";
  }
  return String(error);
}

async function answer(message: ToWorker): Promise<FromWorker> {
  try {
    if ("module" in message) {
      await init({ module_or_path: message.module });
      follow_scripts(progress);
      return { isReady: true };
    }
    return { result: run(message.request) };
  } catch (error) {
    progress.report();
    return { failure: causeOf(error) };
  }
}

self.onmessage = async (event: MessageEvent<ToWorker>): Promise<void> => {
  self.postMessage(await answer(event.data));
};
