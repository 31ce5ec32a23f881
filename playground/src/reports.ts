// The verdict, the list of problems and the origin of a field. Each place in them leads to its line.
import { byId, create } from "./dom";
import type { Inputs } from "./inputs";
import type { Place, Result } from "./protocol";

const MAX_LISTED = 50;

function linkTo(place: Place, inputs: Inputs): Node | string {
  if (place.file === undefined || place.line === undefined || !inputs.has(place.file)) {
    return place.file ?? "";
  }
  const link = create("button", "place", `${place.file}:${place.line}`);
  link.onclick = () => inputs.goTo(place);
  return link;
}

/** Only an output that was expanded and checked in full is called valid. */
export function verdictOf({ output, diagnostics, coverage }: Result): string {
  if (output === null || coverage === null) {
    return "No new output";
  }
  if (diagnostics.some((problem) => problem.severity === "error")) {
    return "A cluster would refuse this";
  }
  const list = (kinds: string[]): string => [...new Set(kinds)].join(", ");
  if (coverage.undefinedKinds.length > 0) {
    return `No definition matches ${list(coverage.undefinedKinds)}`;
  }
  if (coverage.liveKinds.length > 0) {
    return `Live, so not expanded: ${list(coverage.liveKinds)}`;
  }
  if (coverage.waitingParents > 0) {
    return "Some children wait for a cluster";
  }
  if (coverage.expandedParents === 0) {
    return "No parent to expand";
  }
  if (coverage.uncheckedKinds.length > 0) {
    return `No schema to check ${list(coverage.uncheckedKinds)}`;
  }
  return diagnostics.some((problem) => problem.severity === "warning") ? "Valid, with warnings" : "Valid";
}

export function showProblems({ diagnostics, notes }: Pick<Result, "diagnostics" | "notes">, inputs: Inputs): void {
  // However much a script prints, the errors come first.
  const all = [...notes, ...diagnostics];
  const problems = ["error", "warning", "info"].flatMap((severity) => all.filter((problem) => problem.severity === severity));
  const items: HTMLElement[] = [];
  for (const problem of problems.slice(0, MAX_LISTED)) {
    const infoLabel = notes.includes(problem) ? "note" : "printed";
    const label = problem.severity === "info" ? infoLabel : problem.severity;
    const subject = problem.object === undefined ? undefined : `${problem.object.kind} ${problem.object.name}`;
    const headline = [subject, problem.field, problem.message].filter((part) => part !== undefined).join(": ");
    const item = create("li", problem.severity, create("strong", "", label), " ", headline, " ");
    item.append(linkTo(problem, inputs));
    for (const related of problem.related) {
      item.append(create("div", "detail", `${related.label}: `, linkTo(related, inputs)));
    }
    if (problem.hint !== undefined) {
      item.append(create("div", "detail", `Hint: ${problem.hint}`));
    }
    items.push(item);
  }
  if (problems.length > MAX_LISTED) {
    items.push(create("li", "", `And ${problems.length - MAX_LISTED} more.`));
  }
  byId("problems").replaceChildren(...items);
  byId("problems-pane").hidden = items.length === 0;
}

export function showOrigin(explanation: string | null, inputs: Inputs): void {
  const origin = byId("origin");
  origin.classList.toggle("placeholder", explanation === null);
  if (explanation === null) {
    origin.replaceChildren("Click a field of a child, or move to it with the arrow keys, to see where it came from.");
    return;
  }
  // With a group in the pattern, every second part is a place.
  const parts = explanation.split(/(?<= at )([\w/-]+\.(?:yaml|star):\d+)/);
  const nodes = parts.map((part, position) => {
    const [file = "", line] = part.split(":");
    return position % 2 === 1 && inputs.has(file) ? linkTo({ file, line: Number(line) }, inputs) : part;
  });
  origin.replaceChildren(...nodes);
}
