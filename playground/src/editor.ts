// A CodeMirror editor for one file, or for output.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, drawSelection, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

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

  static ofFile(parent: HTMLElement, file: File, onEdit: (text: string) => void): Editor {
    const language = file.name.endsWith(".star") ? [python(), indentUnit.of("    ")] : yaml();
    const listener = EditorView.updateListener.of((update) => {
      if (update.docChanged) {
        onEdit(update.state.doc.toString());
      }
    });
    return new Editor(parent, file.name, file.text, [language, history(), bracketMatching(), lintGutter(), listener]);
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

  /** Replaces only the part that differs, so that the cursor and the scroll position stay. */
  setText(text: string): void {
    const old = this.view.state.doc.toString();
    if (old === text) {
      return;
    }
    const shorter = Math.min(old.length, text.length);
    let start = 0;
    while (start < shorter && old[start] === text[start]) {
      start++;
    }
    let tail = 0;
    while (start + tail < shorter && old[old.length - 1 - tail] === text[text.length - 1 - tail]) {
      tail++;
    }
    this.view.dispatch({ changes: { from: start, to: old.length - tail, insert: text.slice(start, text.length - tail) } });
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
