// The editors for the definition's files, the parents and the values.
import { Tabs, byId, create, say } from "./dom";
import { Editor, type Mark } from "./editor";
import { askForName } from "./name-dialog";
import type { Place, Problem } from "./protocol";
import { type File, PARENTS_FILE, type State, VALUES_FILE, faultInName } from "./state";

export class Inputs {
  private readonly editors = new Map<string, Editor>();
  private readonly panels = new Map<File, HTMLElement>();
  private tabs = new Tabs(byId("definition-tabs"));
  private selected: File | undefined;

  /** Each edit is written to `state`, and then `onEdit` is called. */
  constructor(
    private readonly state: State,
    private readonly onEdit: () => void,
  ) {
    byId("definition").replaceChildren();
    for (const file of state.definition) {
      this.openFile(file);
    }
    this.showTabs(state.definition[0]);
    const parents = { name: PARENTS_FILE, text: state.parents };
    this.openEditor(byId("parents"), parents, "Write an object of your kind.", (text) => (state.parents = text));
    const values = { name: VALUES_FILE, text: state.values };
    this.openEditor(byId("values"), values, "Write an ExpandConfig.", (text) => (state.values = text));

    byId("add-file").onclick = () => {
      askForName("Add a file", "", state.definition, (name) => this.insert({ name, text: "" }, state.definition.length));
    };
    byId("rename-file").onclick = () => this.selected && this.rename(this.selected);
    byId("remove-file").onclick = () => this.selected && this.remove(this.selected);
  }

  close(): void {
    byId<HTMLDialogElement>("name-dialog").close();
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

  /** Marks the errors and the warnings at their lines, and on the tabs of their files. */
  mark(problems: Problem[]): void {
    for (const [name, editor] of this.editors) {
      const marks: Mark[] = [];
      let worst: "error" | "warning" | null = null;
      for (const problem of problems) {
        const { severity } = problem;
        const message = problem.hint === undefined ? problem.message : `${problem.message}\nHint: ${problem.hint}`;
        for (const { file, line, column } of [problem, ...problem.related]) {
          if (file !== name || severity === "info") {
            continue;
          }
          if (worst !== "error") {
            worst = severity;
          }
          if (line !== undefined && column !== undefined) {
            marks.push({ line, column, severity, message });
          }
        }
      }
      editor.setMarks(marks);
      this.tabs.mark(name, worst);
    }
  }

  private openEditor(parent: HTMLElement, file: File, whenEmpty: string, store: (text: string) => void): void {
    const editor = Editor.ofFile(parent, file, whenEmpty, (edited) => {
      store(edited);
      this.onEdit();
    });
    this.editors.set(file.name, editor);
  }

  private openFile(file: File): void {
    const panel = create("div", "editor");
    byId("definition").append(panel);
    this.panels.set(file, panel);
    const whenEmpty = file.name.endsWith(".star") ? "Write Starlark." : "Write or paste a definition, a library or a CRD.";
    this.openEditor(panel, file, whenEmpty, (text) => (file.text = text));
  }

  private closeFile(file: File): void {
    this.editors.get(file.name)?.view.destroy();
    this.editors.delete(file.name);
    this.panels.get(file)?.remove();
    this.panels.delete(file);
  }

  private showTabs(selected: File | undefined): void {
    const files = this.state.definition;
    this.tabs = new Tabs(byId("definition-tabs"), (name) => (this.selected = files.find((file) => file.name === name)));
    for (const file of files) {
      const panel = this.panels.get(file);
      if (panel !== undefined) {
        this.tabs.add(file.name, file.name, panel);
      }
    }
    this.tabs.select(selected?.name ?? "");
    // A link must have one file at least.
    byId<HTMLButtonElement>("remove-file").disabled = files.length === 1;
  }

  private insert(file: File, position: number): void {
    this.state.definition.splice(position, 0, file);
    this.openFile(file);
    this.showTabs(file);
    this.goTo({ file: file.name });
    this.onEdit();
  }

  private rename(file: File): void {
    const others = this.state.definition.filter((other) => other !== file);
    askForName(`Rename ${file.name}`, file.name, others, (name) => {
      this.closeFile(file);
      file.name = name;
      this.openFile(file);
      this.showTabs(file);
      this.onEdit();
    });
  }

  private remove(file: File): void {
    const files = this.state.definition;
    const position = files.indexOf(file);
    files.splice(position, 1);
    this.closeFile(file);
    this.showTabs(files[Math.max(0, position - 1)]);
    say(`${file.name} is removed.`, () => {
      const restore = (name: string): void => {
        say("");
        this.insert({ name, text: file.text }, position);
      };
      if (faultInName(file.name, files) === null) {
        restore(file.name);
      } else {
        askForName(`Another file is called ${file.name} now`, file.name, files, restore);
      }
    });
    this.onEdit();
  }
}
