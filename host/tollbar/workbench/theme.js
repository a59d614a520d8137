// Light or dark: the system's choice, until the person makes their own.

const KEY = "tollbar theme";
const system = matchMedia("(prefers-color-scheme: dark)");
export const changes = new EventTarget();

const fromSystem = () => (system.matches ? "dark" : "light");
export const current = () => document.documentElement.dataset.theme || fromSystem();

export function toggle() {
  const next = current() === "dark" ? "light" : "dark";
  const own = next === fromSystem() ? "" : next;
  document.documentElement.dataset.theme = own;
  changes.dispatchEvent(new Event("change"));
  try {
    localStorage.setItem(KEY, own);
  } catch {
    // Where storage is blocked, the choice lasts until the page is reloaded.
  }
}

system.addEventListener("change", () => changes.dispatchEvent(new Event("change")));
try {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
} catch {
  // As above.
}
