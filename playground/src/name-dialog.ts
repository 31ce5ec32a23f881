// Asks for the name of a file.
import { byId } from "./dom";
import { type File, faultInName } from "./state";

/** `onName` is called with a name that fits beside the `others`, unless the visitor cancels. */
export function askForName(title: string, current: string, others: File[], onName: (name: string) => void): void {
  const dialog = byId<HTMLDialogElement>("name-dialog");
  const field = byId<HTMLInputElement>("name");
  byId("name-title").textContent = title;
  byId("name-fault").textContent = "";
  field.value = current;
  byId("name-cancel").onclick = () => dialog.close();
  byId("name-form").onsubmit = (event) => {
    event.preventDefault();
    const name = field.value.trim();
    const fault = faultInName(name, others);
    byId("name-fault").textContent = fault;
    if (fault === null) {
      dialog.close();
      onName(name);
    }
  };
  dialog.showModal();
  field.select();
}
