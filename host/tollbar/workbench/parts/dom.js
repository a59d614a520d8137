// Builds elements. A string always becomes a text node, so nobody's text can become markup.

const ICONS = {
  agent:
    "M12 4v3M6 7h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2zM9 12v2M15 12v2",
  alert: "M12 4 3 19h18zM12 10v4M12 16.5v.01",
  back: "m14 6-6 6 6 6",
  box: "m12 3 8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "m6 6 12 12M18 6 6 18",
  contrast: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zv16M12 9h7M12 12h8M12 15h7",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  edit: "m4 20 1-4L16 5l3 3L8 19zM14 7l3 3",
  exit: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  grid: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  key: "M8 12a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM11 13l8-8M16 8l3 3",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  lock: "M6 11h12v9H6zM9 11V8a3 3 0 0 1 6 0v3",
  menu: "M4 7h16M4 12h16M4 17h16",
  people:
    "M9 4a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM3 20a6 6 0 0 1 12 0M16 4.5a3.5 3.5 0 0 1 0 6M18 15a6 6 0 0 1 3 5",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  question: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.5 9.5A2.5 2.5 0 1 1 12 12v1.5M12 16.5v.01",
  reload: "M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  shield: "M12 3 5 6v6c0 4 3 7.5 7 9 4-1.5 7-5 7-9V6z",
};

/** Not by its `constructor`, which in someone's JSON is a key like any other. */
export const isObject = (value) =>
  Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

const isAbsent = (value) => value === undefined || value === null || value === false;

/** Replaces an element's children. Lists may nest, and `null` or `false` stand for nothing. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (!isAbsent(child)) node.append(child);
  return node;
}

/** `h("a.button", { href, onclick }, ...children)`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.className = classes.join(" ");
  if (tag === "button") node.type = "button";
  const attributes = isObject(children[0]) ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(make("path")).setAttribute("d", ICONS[name]);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  h("button.bare", { "aria-label": label, title: label, onclick }, icon(name));

export const logo = () => h("img.logo", { src: new URL("../logo.svg", import.meta.url), alt: "" });

/** A name's first letter, on a colour that the name always gets. CSS draws it, so it is not text. */
export function monogram(name) {
  const letter = /[\p{L}\p{N}]/u.exec(name)?.[0] ?? "?";
  const node = h("span.monogram", { "aria-hidden": true, "data-letter": letter });
  const hue = [...name].reduce((sum, each) => (sum * 31 + each.codePointAt(0)) % 360, 0);
  node.style.setProperty("--hue", hue);
  return node;
}

export function avatar(name) {
  const node = monogram(name);
  node.classList.add("avatar");
  return node;
}
