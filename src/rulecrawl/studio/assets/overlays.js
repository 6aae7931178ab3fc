// What floats above a screen: messages, questions and popovers.

import { button, h, icon, iconButton } from "./dom.js";
import { t } from "./words.js";

export const toasts = h("div.toasts", { role: "status" });

export function toast(message, symbol = "alert") {
  const note = h("div.toast", {}, icon(symbol), h("span", {}, message), iconButton("close", t("close"), () => note.remove()));
  toasts.replaceChildren(note);
  setTimeout(() => note.remove(), 12000);
}

// Resolves to the inputs' values by name, or to null if the user cancels.
export function ask(title, text, inputs) {
  return new Promise((resolve) => {
    let answer = null;
    const onsubmit = (event) => {
      event.preventDefault();
      answer = Object.fromEntries(new FormData(event.target));
      dialog.close();
    };
    const onclose = () => {
      dialog.remove();
      resolve(answer);
    };
    const fields = inputs.map(({ label, ...input }) => h("label.field", {}, label, h("input", { required: true, autocomplete: "off", ...input })));
    const actions = h("div.row.end", {}, button(t("cancel"), () => dialog.close()), h("button.button.primary", {}, t("continue")));
    const dialog = h("dialog", { onclose, "aria-label": title }, h("form", { onsubmit }, h("h2", {}, title), h("p.muted", {}, text), fields, actions));
    document.body.append(dialog);
    dialog.showModal();
  });
}

// `anchor` finds the button that it belongs to, and `content` is given a function that closes the popover.
export function popover(anchor, label, content) {
  const panel = h("div.popover", { popover: "auto", role: "dialog", "aria-label": label });
  const close = () => panel.isConnected && panel.hidePopover();
  panel.append(...content(close).filter(Boolean));
  panel.addEventListener("toggle", (event) => {
    if (event.newState !== "closed") return;
    panel.remove();
    if (document.activeElement === document.body) anchor()?.focus();
  });
  // A click in the frame does not reach this document.
  addEventListener("blur", close, { once: true });
  document.body.append(panel);
  panel.showPopover();
  const { left, bottom } = anchor().getBoundingClientRect();
  panel.style.left = `${Math.max(8, Math.min(left, innerWidth - panel.offsetWidth - 12))}px`;
  panel.style.top = `${Math.max(8, Math.min(bottom + 4, innerHeight - panel.offsetHeight - 12))}px`;
  const first = panel.querySelector("input, button");
  first?.focus();
  first?.select?.();
}
