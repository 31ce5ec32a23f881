// A CodeMirror editor for one file, or for output.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { type ChangeSpec, EditorState, type Extension } from "@codemirror/state";
import { EditorView, drawSelection, highlightActiveLine, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

import { blockIndentation } from "./indentation";
import type { File } from "./state";

/** An error or a warning at one place of a file. Its line and its column count from 1. */
export interface Mark {
  line: number;
  column: number;
  severity: Diagnostic["severity"];
  message: string;
}

export class Editor {
  readonly view: EditorView;

  private constructor(parent: HTMLElement, label: string, text: string, extensions: Extension) {
    // Tab is bound to nothing, so it moves on to the next control, as it does elsewhere on a page.
    const shared = [
      lineNumbers(),
      EditorView.lineWrapping,
      drawSelection(),
      highlightActiveLine(),
      syntaxHighlighting(classHighlighter),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    ];
    this.view = new EditorView({ parent, doc: text, extensions: [shared, extensions] });
  }

  static ofFile(parent: HTMLElement, file: File, whenEmpty: string, onEdit: (text: string) => void): Editor {
    const language = file.name.endsWith(".star") ? [python(), indentUnit.of("    ")] : [yaml(), blockIndentation];
    const listener = EditorView.updateListener.of((update) => {
      if (update.docChanged) {
        onEdit(update.state.doc.toString());
      }
    });
    const extensions = [language, history(), bracketMatching(), lintGutter(), placeholder(whenEmpty), listener];
    return new Editor(parent, file.name, file.text, extensions);
  }

  /** `onPick` is called when the visitor clicks on a line, or moves there with the keyboard. */
  static ofOutput(parent: HTMLElement, label: string, onPick: () => void = () => {}): Editor {
    const listener = EditorView.updateListener.of((update) => {
      if (update.transactions.some((transaction) => transaction.isUserEvent("select"))) {
        onPick();
      }
    });
    // This keeps a phone's keyboard from opening.
    const noKeyboard = EditorView.contentAttributes.of({ inputmode: "none" });
    return new Editor(parent, label, "", [yaml(), EditorState.readOnly.of(true), noKeyboard, listener]);
  }

  get cursorLine(): number {
    return this.view.state.doc.lineAt(this.view.state.selection.main.head).number;
  }

  /** Changes the text line by line. One change from the first difference to the last would move the view to its start. */
  setText(text: string): void {
    const { doc } = this.view.state;
    const lines = text.split("\n");
    let [oldCount, newCount] = [doc.lines, lines.length];
    // The lines at the end that are the same stay as they are. Those before them are paired from the top.
    while (oldCount > 1 && newCount > 1 && doc.line(oldCount).text === lines[newCount - 1]) {
      oldCount--;
      newCount--;
    }
    const paired = Math.min(oldCount, newCount);
    const changes: ChangeSpec[] = [];
    for (const [index, insert] of lines.slice(0, paired).entries()) {
      const line = doc.line(index + 1);
      if (line.text !== insert) {
        changes.push({ from: line.from, to: line.to, insert });
      }
    }
    const added = lines.slice(paired, newCount).map((line) => `\n${line}`);
    changes.push({ from: doc.line(paired).to, to: doc.line(oldCount).to, insert: added.join("") });
    this.view.dispatch({ changes });
  }

  /** Each mark reaches to the end of its line. */
  setMarks(marks: Mark[]): void {
    const diagnostics = marks.map(({ line, column, severity, message }) => {
      const from = this.offsetOf(line, column);
      return { from, to: this.view.state.doc.lineAt(from).to, severity, message };
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  goTo(line: number, column: number): void {
    this.view.dispatch({ selection: { anchor: this.offsetOf(line, column) }, scrollIntoView: true });
    this.view.focus();
  }

  /** A column counts characters, and CodeMirror counts UTF-16 units. */
  private offsetOf(lineNumber: number, column: number): number {
    const { doc } = this.view.state;
    const line = doc.line(Math.max(1, Math.min(lineNumber, doc.lines)));
    return line.from + [...line.text].slice(0, column - 1).join("").length;
  }
}
