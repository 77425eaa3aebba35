// A field saves itself when it is left, when Enter is pressed, and when the typing pauses.

import { debounce, make } from "./dom.js";
import { model } from "./model.js";
import { setTyping } from "./saving.js";

const PAUSE_MS = 1500;
const TEXT = "textarea, [type=text]";

export class Field {
  #typing = null;
  #saving = 0;

  /** `control` is an input, a select or a textarea. Enter makes a new line only in one for `prose`. */
  constructor(control, { prose = false } = {}) {
    this.control = control;
    const commitSoon = debounce(() => this.commit(), PAUSE_MS);
    control.addEventListener("input", () => {
      this.#typing ??= { store: this.store, was: this.was, seenAt: model.revision };
      setTyping(this, true);
      if (control.inputMode !== "decimal") commitSoon(); // Half a number is another number.
    });
    control.addEventListener("change", () => {
      this.commit();
      if (!control.matches(TEXT)) control.blur(); // The next key is a command again.
    });
    control.addEventListener("blur", () => this.commit());
    control.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || prose || event.shiftKey || event.isComposing || control.matches("select")) return;
      event.preventDefault();
      control.blur();
    });
  }

  /** Show a stored value, unless the user's own is on its way. `store(value, {was, seenAt})` saves a new one. */
  show(value, store, subject = "") {
    const isSameSubject = subject === this.subject;
    if (!isSameSubject) this.commit();
    // Text that was refused stays, to be corrected or copied, until the stored value changes.
    const isKept = isSameSubject && (this.#typing || this.#saving || (this.control.ariaInvalid && value === this.was));
    Object.assign(this, { store, subject, stored: value });
    if (isKept) return;
    this.was = value;
    this.control.ariaInvalid = null;
    if (this.control.type === "checkbox") this.control.checked = Boolean(value);
    else if (this.control.value.trim() !== (value ?? "")) this.control.value = value ?? "";
  }

  async commit() {
    if (!this.#typing) return;
    const [{ store, was, seenAt }, { subject }] = [this.#typing, this];
    const value = this.control.type === "checkbox" ? this.control.checked : this.control.value.trim() || null;
    this.#typing = null;
    this.#saving++;
    this.was = value;
    const saving = store(value, { was, seenAt });
    setTyping(this, false);
    const isSaved = await saving;
    this.#saving--;
    if (subject !== this.subject) return;
    this.control.ariaInvalid = isSaved || !this.control.matches(TEXT) ? null : true;
    if (!isSaved) this.was = was;
    this.show(this.stored, this.store, subject);
  }
}

export const labelled = (text, control) => make("label", { className: "field" }, make("span", {}, text), control);
