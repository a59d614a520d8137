// Dialogs and passing messages.

import { fill, h, icon, iconButton } from "./dom.js";
import { notice, sentence } from "./states.js";

export function toast(text, tone = "good") {
  const node = h(
    `.toast.${tone}`,
    icon(tone === "good" ? "check" : "alert"),
    h("span", sentence(text)),
  );
  document.getElementById("toasts").replaceChildren(node);
  setTimeout(() => node.remove(), tone === "good" ? 4000 : 12_000);
}

function open(kind, title, ...content) {
  const dialog = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", title),
      iconButton("close", "Close", () => dialog.close()),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Details, in a panel at the side. */
export function drawer(title, ...content) {
  const dialog = open("drawer", title, h(".stack", content));
  dialog.setAttribute("closedby", "any");
}

/**
 * Asks before `act`, which gets the form's values. A refusal shows in the dialog, and what was
 * typed stays. Resolves to whether it was done.
 */
export function ask({ title, text, fields, verb, danger, act, extra }) {
  const problem = h(".problem");
  const cancel = h("button", { onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.danger" : "button.primary", { type: "submit" }, verb);
  const footer = h("footer", extra, cancel, submit);
  const form = h("form.stack", text && h("p", text), fields, problem, footer);
  const dialog = open("question", title, form);
  (form.querySelector("input, select") ?? cancel).focus();
  return new Promise((resolve) => {
    let acting = null;
    dialog.addEventListener("close", () => resolve(acting ?? false));
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (acting) return;
      submit.ariaBusy = "true";
      acting = attempt();
      if (await acting) return dialog.close();
      acting = submit.ariaBusy = null;
    };
  });

  async function attempt() {
    try {
      await act?.(Object.fromEntries(new FormData(form)));
      return true;
    } catch (error) {
      if (dialog.open) fill(problem, notice("bad", sentence(error.message)));
      else toast(error.message, "bad");
      return false;
    }
  }
}
