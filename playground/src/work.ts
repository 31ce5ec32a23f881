// The files that are open: where they come from, and how they are kept in a draft, the address and the history.
import { byId, say } from "./dom";
import { type Draft, deleteDrafts, listDrafts, saveDraft, titleOf } from "./drafts";
import { BLANK, EXAMPLES, FIRST_EXAMPLE } from "./examples";
import { type State, fromFragment, toFragment } from "./state";

/** Browsers limit how often a page may change its address. */
const ADDRESS_DELAY_MILLISECONDS = 400;
const DELETE_DRAFTS = "delete-drafts";

/** What an entry of the history holds besides its address. A draft is never older than the address, so it wins. */
interface Entry {
  draft: string | null;
}

export class Work {
  state: State = structuredClone(FIRST_EXAMPLE);
  /** Files become a draft when they are first edited. */
  private draft: Draft | null = null;
  private isUnsaved = false;
  private addressTimer = 0;
  private readonly menu = byId<HTMLSelectElement>("open");

  /** `onOpen` is called whenever `state` has been replaced. */
  constructor(private readonly onOpen: () => void) {
    byId("examples").append(...[...EXAMPLES.keys()].map((title) => new Option(title)));
    this.menu.onchange = () => this.pick(this.menu.value);
    window.onpopstate = () => this.openAddress();
    window.onstorage = () => this.listDrafts();
    window.onbeforeunload = (event) => {
      if (this.isUnsaved) {
        event.preventDefault();
      }
    };
  }

  openAddress(): void {
    const entry = history.state as Entry | null;
    const drafts = listDrafts();
    const isFreshVisit = entry === null && location.hash === "";
    const draft = isFreshVisit ? drafts[0] : drafts.find(({ id }) => id === entry?.draft);
    if (draft !== undefined) {
      this.open(draft.state, draft);
      this.writeAddress();
      say(isFreshVisit ? "This is your last draft. The examples are under Open." : "");
      return;
    }
    try {
      this.open(location.hash === "" ? FIRST_EXAMPLE : fromFragment(location.hash), null);
      history.replaceState({ draft: null } satisfies Entry, "");
      say("");
    } catch (error) {
      this.open(FIRST_EXAMPLE, null);
      say(`${(error as Error).message} This is the first example instead.`);
    }
  }

  /** Saves at once, so that nothing is left to do when the visitor leaves. */
  saveEdit(): void {
    const saved = saveDraft(this.state, this.draft);
    this.isUnsaved = saved === null;
    if (saved === null) {
      say("This browser cannot keep a draft of these files. Press Share or Download before you leave.");
    } else if (saved.id !== this.draft?.id) {
      history.replaceState({ draft: saved.id } satisfies Entry, "");
    }
    this.draft = saved;
    this.menu.value = "";
    this.writeAddressSoon();
  }

  /** A look at another tab, or a pin, does not make a draft of an example. */
  saveView(): void {
    if (this.draft === null) {
      this.writeAddressSoon();
    } else {
      this.saveEdit();
    }
  }

  /** Returns false if the files do not fit in a link. The address then has none, rather than an old one. */
  writeAddress(): boolean {
    clearTimeout(this.addressTimer);
    const fragment = toFragment(this.state);
    history.replaceState({ draft: this.draft?.id ?? null } satisfies Entry, "", fragment ?? location.pathname);
    this.listDrafts();
    return fragment !== null;
  }

  private writeAddressSoon(): void {
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(() => this.writeAddress(), ADDRESS_DELAY_MILLISECONDS);
  }

  private open(state: State, draft: Draft | null): void {
    clearTimeout(this.addressTimer);
    this.state = structuredClone(state);
    this.draft = draft;
    this.isUnsaved = false;
    this.listDrafts();
    this.menu.value = [...EXAMPLES].find(([, example]) => example === state)?.[0] ?? "";
    this.onOpen();
  }

  /** The Back button returns to the files that were open. */
  private openAsNewEntry(state: State, draft: Draft | null): void {
    this.writeAddress();
    history.pushState(null, "");
    this.open(state, draft);
    this.writeAddress();
  }

  private pick(choice: string): void {
    if (choice === DELETE_DRAFTS) {
      this.menu.value = "";
      if (confirm("Delete all your drafts from this browser?")) {
        deleteDrafts(listDrafts());
        this.draft = null;
        this.writeAddress();
      }
      return;
    }
    const { state, draft, isUnsaved } = this;
    const picked = listDrafts().find(({ id }) => id === choice) ?? null;
    this.openAsNewEntry(picked?.state ?? EXAMPLES.get(choice) ?? BLANK, picked);
    say(draft === null ? "Other files are open now." : "Other files are open now, and yours are among the drafts.", () => {
      this.openAsNewEntry(state, draft);
      this.isUnsaved = isUnsaved;
      say("");
    });
  }

  private listDrafts(): void {
    const options = listDrafts().map((draft) => new Option(titleOf(draft), draft.id));
    const group = byId("drafts");
    group.hidden = options.length === 0;
    group.replaceChildren(...options, ...(group.hidden ? [] : [new Option("Delete all drafts…", DELETE_DRAFTS)]));
  }
}
