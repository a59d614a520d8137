// Dialogs and passing messages.

import { fill, h, icon, iconButton } from "./dom.js";
import "./presses.js";
import { notice, sentence } from "./states.js";

export function toast(text, tone = "good") {
  const node = h(
    `.toast.${tone}`,
    // Only a popover shows above an open dialog.
    { popover: "manual" },
    icon(tone === "good" ? "check" : "alert"),
    h("span", sentence(text)),
  );
  document.getElementById("toasts").replaceChildren(node);
  node.showPopover();
  setTimeout(() => node.remove(), tone === "good" ? 4000 : 12_000);
}

const isOpen = (title) =>
  [...document.querySelectorAll("dialog[open]")].some((each) => each.ariaLabel === title);

function modal(kind, title, ...content) {
  const dialog = h(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

function open(kind, title, ...content) {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = modal(kind, title, h("header", h("h2", title), close), content);
  return dialog;
}

/** Lies over the whole page, and over any other dialog. */
export const cover = (title, content) => modal("cover", title, content);

/** Details, in a panel at the side. It replaces the one that is open. */
export function drawer(title, ...content) {
  document.querySelector("dialog.drawer")?.close();
  const dialog = open("drawer", title, h(".stack", content));
  dialog.addEventListener("mousedown", ({ target, offsetX }) => {
    if (target === dialog && offsetX < 0) dialog.close();
  });
  return dialog;
}

/**
 * Asks before `act`, which gets the form's values. A refusal shows in the dialog, and what was
 * typed stays, as it does if `act` resolves to `false`. Resolves to whether it was done. An
 * abort of `signal` closes it.
 */
export function ask({ title, text, fields, verb, danger, act, extra, signal, wide }) {
  if (isOpen(title)) return Promise.resolve(false);
  const problem = h(".problem");
  const cancel = h("button", { onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.danger" : "button.primary", { type: "submit" }, verb);
  const footer = h("footer", extra, cancel, submit);
  const form = h("form.stack", text && h("p", text), fields, problem, footer);
  const dialog = open(wide ? "question.wide" : "question", title, form);
  signal?.addEventListener("abort", () => dialog.close());
  (form.querySelector("input, select, textarea") ?? cancel).focus({ preventScroll: true });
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
      fill(problem);
      return (await act?.(Object.fromEntries(new FormData(form)))) !== false;
    } catch (error) {
      if (dialog.open) fill(problem, notice("bad", sentence(error.message)));
      else toast(error.message, "bad");
      return false;
    }
  }
}

/** For a token or a link, which the host shows only once. */
export const showOnce = (title, text, content) =>
  open("question", title, h(".stack", h("p", text), content));

/** A click handler that ignores clicks until `action` has ended, and says if that failed. */
export function oneAtATime(action) {
  let running = false;
  return async (event) => {
    if (running) return;
    running = true;
    try {
      await action(event);
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      running = false;
    }
  };
}
