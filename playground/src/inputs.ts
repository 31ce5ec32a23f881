// The editors for the definition's files, the parents and the values.
import { Tabs, byId, create } from "./dom";
import { Editor, type Mark } from "./editor";
import type { Place, Problem } from "./protocol";
import { PARENTS_FILE, type State, VALUES_FILE } from "./state";

export class Inputs {
  private readonly editors = new Map<string, Editor>();
  private readonly tabs = new Tabs(byId("definition-tabs"));

  /** Each edit is written to `state`, and then `onEdit` is called. */
  constructor(state: State, onEdit: () => void) {
    const open = (parent: HTMLElement, name: string, text: string, store: (text: string) => void): void => {
      const editor = Editor.ofFile(parent, { name, text }, (edited) => {
        store(edited);
        onEdit();
      });
      this.editors.set(name, editor);
    };
    byId("definition").replaceChildren();
    for (const file of state.definition) {
      const panel = create("div", "editor");
      byId("definition").append(panel);
      this.tabs.add(file.name, file.name, panel);
      open(panel, file.name, file.text, (text) => (file.text = text));
    }
    this.tabs.select(state.definition[0]?.name ?? "");
    open(byId("parents"), PARENTS_FILE, state.parents, (text) => (state.parents = text));
    open(byId("values"), VALUES_FILE, state.values, (text) => (state.values = text));
  }

  close(): void {
    for (const editor of this.editors.values()) {
      editor.view.destroy();
    }
  }

  has(file: string): boolean {
    return this.editors.has(file);
  }

  goTo({ file = "", line = 1, column = 1 }: Place): void {
    this.tabs.select(file);
    this.editors.get(file)?.goTo(line, column);
  }

  mark(problems: Problem[]): void {
    for (const [name, editor] of this.editors) {
      const marks: Mark[] = [];
      for (const problem of problems) {
        const message = problem.hint === undefined ? problem.message : `${problem.message}\nHint: ${problem.hint}`;
        for (const { file, line, column } of [problem, ...problem.related]) {
          if (file === name && line !== undefined && column !== undefined) {
            marks.push({ line, column, severity: problem.severity, message });
          }
        }
      }
      editor.setMarks(marks);
    }
  }
}
