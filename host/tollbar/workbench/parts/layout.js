// The pieces that views are made of.

import { oneAtATime, toast } from "./dialogs.js";
import { avatar, h, icon, iconButton } from "./dom.js";
import { growing } from "./states.js";

export const page = (title, about, actions, ...content) =>
  h(
    ".page",
    h("header.heading", h("div", h("h1", title), about && h("p", about)), h(".actions", actions)),
    content,
  );

export const section = (title, actions, ...content) =>
  h(
    "section.section",
    { "aria-label": title },
    h("header", h("h2", title), h(".actions", actions)),
    content,
  );

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export const primary = (mark, label, onclick) =>
  h("button.primary", { onclick: oneAtATime(onclick) }, icon(mark), label);

/** A row's button. Its full name says which row, for those who cannot see that. */
export const rowAction = (verb, subject, onclick) =>
  h("button.small", { "aria-label": `${verb} ${subject}`, onclick: oneAtATime(onclick) }, verb);

/** A name that, if it must wrap, does so after its punctuation. */
export const breakable = (name) =>
  h(
    "bdi",
    name.split(/(?<=[@._/-])/).map((part, index) => [index > 0 && h("wbr"), part]),
  );

export const person = ({ user, agent }, ...after) =>
  h(
    "span.person",
    agent ? h("span.monogram.avatar.robot", icon("agent")) : avatar(user),
    h("span", breakable(agent ?? user), agent && user && h("small", " for ", breakable(user))),
    after,
  );

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs)
      .map(([name, value]) => (value || value === 0) && h("div", h("dt", name), h("dd", value)))
      .filter(Boolean),
  );

export function copyButton(text, what) {
  return iconButton("copy", `Copy ${what}`, async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      toast("The browser did not allow copying: select the text instead.", "bad");
    }
  });
}

export const copyable = (text, what = "the command") =>
  h(".copyable", h("code", text), copyButton(text, what));

/** `columns` maps a heading to a cell's function. A heading that starts with `#` holds numbers. */
export function table(label, columns, firstPage, rowClass) {
  const cells = Object.entries(columns).map(([heading, draw]) => ({
    draw,
    name: heading.replace("#", ""),
    class: heading === "Actions" ? "controls" : heading.startsWith("#") && "number",
  }));
  const head = cells.map((cell) =>
    h("th", { scope: "col", class: cell.class }, h("span", cell.name)),
  );
  const row = (item) =>
    h(
      "tr",
      { class: rowClass?.(item) },
      cells.map((cell) => h("td", { class: cell.class, "data-label": cell.name }, cell.draw(item))),
    );
  const body = h("tbody");
  return h(
    ".card.flush",
    h(".scroll", h("table.rows", { "aria-label": label }, h("thead", h("tr", head)), body)),
    growing(body, firstPage, row),
  );
}

/** `delay` is for searches that ask the host. */
export function searchBox(label, onsearch, { value, delay = 0 } = {}) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && onsearch(input.value.trim()), delay);
  };
  const input = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value,
    oninput,
  });
  return h(".search", icon("search"), input);
}

/** Each option is a value, or `[value, text]`. */
export function select(attributes, options, chosen) {
  const option = (each) => {
    const [value, text] = Array.isArray(each) ? each : [each, each];
    return h("option", { value, selected: value === chosen }, text);
  };
  return h("select", attributes, options.map(option));
}

let lastId = 0;
export const newId = () => `part-${++lastId}`;

export function field(label, control, hint, aside) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    ".field",
    h(".label", h("label", { for: control.id }, label), aside),
    control,
    hint && h("p.hint", { id: `${control.id}-hint` }, hint),
  );
}

/** Buttons of which one is pressed. Each option is `[value, ...content]`. */
export function choices(label, options, chosen, onchoose) {
  const buttons = options.map(([value, ...content]) => {
    const onclick = ({ currentTarget }) => {
      for (const each of buttons) each.ariaPressed = String(each === currentTarget);
      onchoose(value);
    };
    return h("button", { "aria-pressed": String(value === chosen), onclick }, content);
  });
  return h(".choices", { role: "group", "aria-label": label }, buttons);
}
