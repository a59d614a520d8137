// Warns that the session is about to end, while there is time to finish or to sign in again.

import { fill, h, icon } from "./parts/dom.js";
import { when } from "./parts/format.js";

const WARNING_MILLISECONDS = 5 * 60_000;

export function expiryWarning(signInAgain) {
  const node = h(".banner", { role: "status", hidden: true });
  let timer;

  function say(...words) {
    const button = h("button.small", { onclick: () => signInAgain() }, "Sign in again");
    fill(node, icon("alert"), h("span", words, " What you type here is kept."), button);
    node.hidden = false;
  }

  function ended(isOver = true) {
    if (!isOver) return;
    clearTimeout(timer);
    say("Your session has ended.");
  }

  function watch(expiresAt) {
    clearTimeout(timer);
    const left = expiresAt ? new Date(expiresAt) - Date.now() : Infinity;
    if (left <= 0) return ended();
    node.hidden = left > WARNING_MILLISECONDS;
    if (!node.hidden) say("Your session ends ", when(expiresAt), ".");
    // A timer cannot wait for weeks, and stands still while the device sleeps.
    const next = node.hidden ? left - WARNING_MILLISECONDS : left;
    timer = setTimeout(() => node.isConnected && watch(expiresAt), Math.min(next, 30_000));
  }

  return { node, watch, ended };
}
