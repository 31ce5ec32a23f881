// Runs the expansion away from the page, which can then end a run that takes too long.
import init, { crd, diff, explain, render } from "./krm_expand.js";
import type { FromWorker, Request, Result, ToWorker } from "./protocol";

function run(request: Request): Result {
  const files = JSON.stringify(request.files);
  const { output, diagnostics } = JSON.parse(render(files)) as Pick<Result, "output" | "diagnostics">;
  const result: Result = { output, diagnostics, otherView: null, explanation: null };
  if (request.view === "crd") {
    result.otherView = crd(files);
  } else if (output !== null && request.view === "diff" && request.pinned !== null) {
    result.otherView = diff(request.pinned, output);
  } else if (output !== null && request.view === "children" && request.line !== null) {
    result.explanation = explain(files, request.line) ?? null;
  }
  return result;
}

async function answer(message: ToWorker): Promise<FromWorker> {
  try {
    if ("module" in message) {
      await init({ module_or_path: message.module });
      return { isReady: true };
    }
    return { result: run(message.request) };
  } catch (error) {
    return { failure: String(error) };
  }
}

self.onmessage = async (event: MessageEvent<ToWorker>): Promise<void> => {
  self.postMessage(await answer(event.data));
};
