// The page: it sends each change to the engine, and shows what comes back.
import { Tabs, byId, say } from "./dom";
import { deliver } from "./download";
import { Editor } from "./editor";
import { Engine } from "./engine";
import { Inputs } from "./inputs";
import type { Place, Request, Result } from "./protocol";
import { showOrigin, showProblems, verdictOf } from "./reports";
import { type View, filesOf } from "./state";
import { Work } from "./work";

/** Most runs are over before this, and greying the results out for them would only flicker. */
const SLOW_RUN_MILLISECONDS = 150;

const work = new Work(onOpen);
let inputs = new Inputs(work.state, onEdit);
let engine: Engine | null = null;
let loadFailure: string | null = null;
let isLinePicked = false;
let slowTimer: number | null = null;
/** Both wait for the result of the files as they are now. */
let wantsPin = false;
let wantsDownload = false;

const results = byId("results");
const pinButton = byId<HTMLButtonElement>("pin");
const children = Editor.ofOutput(byId("children"), "Children", () => {
  isLinePicked = true;
  expand();
});
const crd = Editor.ofOutput(byId("crd"), "CRD");
const views = new Tabs(byId("views"), (view) => {
  byId("origin-pane").hidden = view !== "children";
  if (view !== work.state.view) {
    work.state.view = view as View;
    work.saveView();
    expand();
  }
});

function expand(): void {
  if (loadFailure !== null) {
    showFailure(loadFailure, null);
  }
  if (engine === null) {
    return;
  }
  results.ariaBusy = "true";
  slowTimer ??= setTimeout(showSlowRun, SLOW_RUN_MILLISECONDS);
  const { state } = work;
  const line = isLinePicked ? children.cursorLine : null;
  engine.submit({ files: filesOf(state), view: state.view, pinned: state.pinned, line, wantsDownload });
}

function showSlowRun(): void {
  results.classList.add("slow");
  setStatus("Expanding…");
}

function setStatus(text: string): void {
  byId("status").textContent = text;
  byId("status").title = text;
}

function onEdit(): void {
  // The field may be on another line in the new output.
  isLinePicked = false;
  if (byId("notice").querySelector("button") === null) {
    say("");
  }
  work.saveEdit();
  expand();
}

function onOpen(): void {
  isLinePicked = wantsPin = wantsDownload = false;
  inputs.close();
  inputs = new Inputs(work.state, onEdit);
  children.setText("");
  crd.setText("");
  byId("diff").textContent = "";
  showProblems({ diagnostics: [], notes: [] }, inputs);
  showOrigin(null, inputs);
  if (engine !== null) {
    setStatus("Expanding…");
  }
  views.select(work.state.view);
  expand();
}

function show(result: Result, request: Request | null): void {
  clearTimeout(slowTimer ?? undefined);
  slowTimer = null;
  results.ariaBusy = "false";
  results.classList.remove("slow");

  const { output } = result;
  pinButton.disabled = output === null;
  byId("children").classList.toggle("outdated", output === null);
  setStatus(verdictOf(result));
  if (output !== null) {
    children.setText(output);
  }
  showOtherViews(result, request);
  inputs.mark([...result.notes, ...result.diagnostics]);
  showProblems(result, inputs);
  showOrigin(result.explanation, inputs);

  if (wantsDownload) {
    wantsDownload = false;
    deliver(filesOf(work.state), result.download);
  }
  if (wantsPin) {
    wantsPin = false;
    pin(output);
  }
}

/** A view that was not asked for is emptied, so that it cannot show what belongs to earlier files. */
function showOtherViews({ otherView }: Result, request: Request | null): void {
  if (request === null) {
    crd.setText("# There is no CRD, because the expansion did not finish.");
  } else {
    crd.setText(request.view === "crd" ? (otherView ?? "") : "");
  }
  const diff = request?.view === "diff" ? otherView : null;
  const whyNoDiff = work.state.pinned === null ? "Pin the output, and then change something." : "Mend the errors to see the diff.";
  byId("diff").textContent = request === null || request.view === "diff" ? (diff ?? whyNoDiff) : "";
  byId("diff").classList.toggle("placeholder", diff === null);
}

function showFailure(message: string, place: Place | null): void {
  const diagnostics = [{ severity: "error" as const, message, related: [], ...place }];
  show({ output: null, diagnostics, notes: [], coverage: null, download: null, otherView: null, explanation: null }, null);
}

function pin(output: string | null): void {
  if (output !== null) {
    work.state.pinned = output;
    work.state.view = "diff";
    views.select("diff");
    work.saveView();
    expand();
  }
}

async function share(): Promise<void> {
  if (!work.writeAddress()) {
    say("These files are too large for a link that a browser would open. Press Download instead.");
    return;
  }
  try {
    await navigator.clipboard.writeText(location.href);
    say("The link is copied. It holds all your files, so take care with secrets.");
  } catch {
    say("Copy the link from the address bar. It holds all your files, so take care with secrets.");
  }
}

async function loadEngine(): Promise<void> {
  try {
    const response = await fetch(new URL("krm_expand_bg.wasm", import.meta.url));
    // Compiling the stream would need the server to know the file's media type.
    engine = new Engine(await WebAssembly.compile(await response.arrayBuffer()), show, showFailure);
  } catch (error) {
    loadFailure = `The engine could not be loaded: ${String(error)}`;
  }
  expand();
}

views.add("children", "Children", byId("children"));
views.add("crd", "CRD", byId("crd"));
views.add("diff", "Diff", byId("diff"));
pinButton.onclick = () => {
  wantsPin = true;
  expand();
};
byId("share").onclick = share;
byId("download").onclick = () => {
  wantsDownload = true;
  expand();
};
work.openAddress();
await loadEngine();
