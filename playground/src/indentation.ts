// Indents a new line inside a YAML block of text, such as the Starlark under `source: |`.
import { indentService } from "@codemirror/language";
import type { Text } from "@codemirror/state";

const BLOCK_HEADER = /(:|^\s*-)\s+[|>][\d+-]*\s*(#.*)?$/;
const YAML_STEP = 2;
const STARLARK_STEP = 4;

function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}

/** Returns the line that opens the block in which a line is, if it is in one. */
function headerAbove(doc: Text, lineNumber: number): string | null {
  let indent = indentOf(doc.line(lineNumber).text);
  for (let number = lineNumber - 1; number >= 1 && indent > 0; number--) {
    const { text } = doc.line(number);
    if (text.trim() !== "" && indentOf(text) < indent) {
      if (BLOCK_HEADER.test(text)) {
        return text;
      }
      indent = indentOf(text);
    }
  }
  return null;
}

/** Elsewhere it gives no answer, and the rules for YAML apply. */
export const blockIndentation = indentService.of(({ state: { doc }, simulatedBreak }, position) => {
  if (simulatedBreak === null) {
    return undefined;
  }
  const line = doc.lineAt(position);
  const beforeBreak = line.text.slice(0, position - line.from);
  const header = headerAbove(doc, line.number);
  if (header !== null) {
    const opensStarlarkBlock = /\bsource:/.test(header) && /^[^#]*:\s*$/.test(beforeBreak);
    return indentOf(line.text) + (opensStarlarkBlock ? STARLARK_STEP : 0);
  }
  // A block is indented from its key, which may follow the dash of a list.
  return BLOCK_HEADER.test(beforeBreak) ? beforeBreak.search(/[^\s-]/) + YAML_STEP : undefined;
});
