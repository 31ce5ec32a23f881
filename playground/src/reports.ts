// The list of problems and the origin of a field. Each place in them leads to its line.
import { byId, create } from "./dom";
import type { Inputs } from "./inputs";
import type { Place, Problem } from "./protocol";

const MAX_LISTED = 50;

function linkTo(place: Place, inputs: Inputs): Node | string {
  if (place.file === undefined || place.line === undefined || !inputs.has(place.file)) {
    return place.file ?? "";
  }
  const link = create("button", "place", `${place.file}:${place.line}`);
  link.onclick = () => inputs.goTo(place);
  return link;
}

export function showProblems(problems: Problem[], inputs: Inputs): void {
  const items: HTMLElement[] = [];
  for (const problem of problems.slice(0, MAX_LISTED)) {
    const subject = problem.object === undefined ? undefined : `${problem.object.kind} ${problem.object.name}`;
    const headline = [subject, problem.field, problem.message].filter((part) => part !== undefined).join(": ");
    const item = create("li", problem.severity, create("strong", "", problem.severity), " ", headline, " ");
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
