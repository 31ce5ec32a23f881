// The page: it keeps the state, sends each change to the engine, and shows what comes back.
import { Tabs, byId, create } from "./dom";
import { FOLDER, zipOf } from "./download";
import { Editor } from "./editor";
import { Engine } from "./engine";
import { EXAMPLES, FIRST_EXAMPLE } from "./examples";
import { Inputs } from "./inputs";
import type { Request, Result } from "./protocol";
import { showOrigin, showProblems } from "./reports";
import { type State, type View, filesOf, fromFragment, toFragment } from "./state";

/** Browsers limit how often a page may change its address. */
const SAVE_DELAY_MILLISECONDS = 400;

let state: State = structuredClone(FIRST_EXAMPLE);
let inputs = new Inputs(state, onEdit);
let engine: Engine | null = null;
/** This is null while the files have an error. */
let output: string | null = null;
let isLinePicked = false;
let saveTimer = 0;

const examples = byId<HTMLSelectElement>("examples");
const pinButton = byId<HTMLButtonElement>("pin");
const children = Editor.ofOutput(byId("children"), "Children", () => {
  isLinePicked = true;
  expand();
});
const crd = Editor.ofOutput(byId("crd"), "CRD");
const views = new Tabs(byId("views"), (view) => {
  byId("origin-pane").hidden = view !== "children";
  if (view !== state.view) {
    state.view = view as View;
    saveSoon();
    expand();
  }
});

function expand(): void {
  const line = isLinePicked ? children.cursorLine : null;
  engine?.submit({ files: filesOf(state), view: state.view, pinned: state.pinned, line });
}

function onEdit(): void {
  // The field may be on another line in the new output.
  isLinePicked = false;
  examples.value = "";
  say("");
  saveSoon();
  expand();
}

function save(): void {
  clearTimeout(saveTimer);
  history.replaceState(null, "", toFragment(state));
}

function saveSoon(): void {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, SAVE_DELAY_MILLISECONDS);
}

function say(message: string): void {
  byId("notice").textContent = message;
}

function show(result: Result, request: Request | null): void {
  output = result.output;
  pinButton.disabled = output === null;
  byId("children").classList.toggle("outdated", output === null);
  byId("status").textContent = statusOf(result);
  if (output !== null) {
    children.setText(output);
  }
  if (request?.view === "crd") {
    crd.setText(result.otherView ?? "");
  }
  const whyNoDiff = state.pinned === null ? "Pin the output, and then change something." : "Mend the errors to see the diff.";
  const diff = request?.view === "diff" ? result.otherView : null;
  byId("diff").textContent = diff ?? whyNoDiff;
  byId("diff").classList.toggle("placeholder", diff === null);
  inputs.mark(result.diagnostics);
  showProblems(result.diagnostics, inputs);
  showOrigin(result.explanation, inputs);
}

function statusOf({ output, diagnostics }: Result): string {
  if (output === null) {
    return "No new output";
  }
  return diagnostics.some((problem) => problem.severity === "error") ? "A cluster would refuse this" : "Valid";
}

function showFailure(message: string): void {
  const diagnostics = [{ severity: "error" as const, message, related: [] }];
  show({ output: null, diagnostics, otherView: null, explanation: null }, null);
}

function open(next: State): void {
  clearTimeout(saveTimer);
  state = structuredClone(next);
  isLinePicked = false;
  inputs.close();
  inputs = new Inputs(state, onEdit);
  children.setText("");
  views.select(state.view);
  say("");
  expand();
}

function openLink(): void {
  let linked: State | null = null;
  let complaint = "";
  try {
    linked = location.hash === "" ? null : fromFragment(location.hash);
  } catch (error) {
    complaint = `${(error as Error).message} This is the first example instead.`;
  }
  open(linked ?? FIRST_EXAMPLE);
  examples.selectedIndex = linked === null ? 1 : 0;
  say(complaint);
}

async function share(): Promise<void> {
  save();
  try {
    await navigator.clipboard.writeText(location.href);
    say("The link is copied. It holds all your files, so take care with secrets.");
  } catch {
    say("Copy the link from the address bar. It holds all your files, so take care with secrets.");
  }
}

function download(): void {
  const link = create("a", "");
  link.href = URL.createObjectURL(zipOf(filesOf(state)));
  link.download = `${FOLDER}.zip`;
  link.click();
  URL.revokeObjectURL(link.href);
}

async function loadEngine(): Promise<void> {
  try {
    const response = await fetch(new URL("krm_expand_bg.wasm", import.meta.url));
    // Compiling the stream would need the server to know the file's media type.
    engine = new Engine(await WebAssembly.compile(await response.arrayBuffer()), show, showFailure);
    expand();
  } catch (error) {
    showFailure(`The engine could not be loaded: ${String(error)}`);
  }
}

views.add("children", "Children", byId("children"));
views.add("crd", "CRD", byId("crd"));
views.add("diff", "Diff", byId("diff"));
examples.append(...[...EXAMPLES.keys()].map((title) => new Option(title)));
examples.onchange = () => {
  // The Back button returns to the files that were open.
  save();
  open(EXAMPLES.get(examples.value) ?? FIRST_EXAMPLE);
  history.pushState(null, "", toFragment(state));
};
pinButton.onclick = () => {
  state.pinned = output;
  views.select("diff");
  saveSoon();
  expand();
};
byId("share").onclick = share;
byId("download").onclick = download;
window.onhashchange = openLink;
openLink();
await loadEngine();
