// Small helpers for the page's elements. Text is only ever set as text.

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (element === null) {
    throw new Error(`the page has no #${id}`);
  }
  return element as T;
}

export function create<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...content: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...content);
  return element;
}

/** Shows a message under the header. With `undo` it has a button, and outlasts the next edits. */
export function say(message: string, undo?: () => void): void {
  const notice = byId("notice");
  notice.replaceChildren(message);
  if (undo !== undefined) {
    const button = create("button", "place", "Undo");
    button.onclick = undo;
    notice.append(" ", button);
  }
}

/** A row of tabs, each of which shows one panel. The arrow keys move between them. */
export class Tabs {
  private readonly tabs = new Map<string, { button: HTMLButtonElement; panel: HTMLElement }>();

  constructor(
    private readonly list: HTMLElement,
    private readonly onSelect: (key: string) => void = () => {},
  ) {
    list.replaceChildren();
  }

  add(key: string, title: string, panel: HTMLElement): void {
    const button = create("button", "tab", title);
    button.role = "tab";
    panel.role = "tabpanel";
    panel.ariaLabel = title;
    button.onclick = () => this.select(key);
    button.onkeydown = (event) => {
      if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
        const keys = [...this.tabs.keys()];
        const step = event.key === "ArrowLeft" ? -1 : 1;
        const neighbour = keys.at((keys.indexOf(key) + step) % keys.length) ?? key;
        this.select(neighbour);
        this.tabs.get(neighbour)?.button.focus();
      }
    };
    this.tabs.set(key, { button, panel });
    this.list.append(button);
  }

  /** Puts a mark on a tab, or takes it off. */
  mark(key: string, severity: "error" | "warning" | null): void {
    const button = this.tabs.get(key)?.button;
    if (button !== undefined) {
      button.dataset.mark = severity ?? "";
      button.title = severity === null ? "" : `This file has ${severity === "error" ? "an error" : "a warning"}`;
    }
  }

  /** Does nothing if no tab has the key. */
  select(key: string): void {
    if (!this.tabs.has(key)) {
      return;
    }
    for (const [other, { button, panel }] of this.tabs) {
      button.ariaSelected = String(other === key);
      button.tabIndex = other === key ? 0 : -1;
      panel.hidden = other !== key;
    }
    this.onSelect(key);
  }
}
