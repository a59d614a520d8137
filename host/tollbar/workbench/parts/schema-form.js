// Controls made from a JSON Schema. The host validates; the browser's checks only save a trip.
//
// An editor is `{ node, read, at }`. `read()` gives `undefined` for a value that is left out.
// One with parts has `at(steps)`, which finds the editor of a place inside its value.

import { parseExact } from "../api.js";
import { fill, h, icon, iconButton, isObject } from "./dom.js";
import { field, select } from "./layout.js";

const ANY = { anyOf: [{ type: "string" }, { title: "JSON", isJson: true }] };
const TYPE_NAMES = { string: "text", integer: "whole number", boolean: "yes or no", array: "list" };
const INPUT_TYPES = {
  date: "date",
  "date-time": "datetime-local",
  time: "time",
  email: "email",
  uri: "url",
};
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The editor of a whole object, such as a tool's arguments, optionally filled with `value`. */
export function schemaForm(schema, value) {
  const slot = { root: schema, value, required: true };
  return properties(resolve(schema, schema), slot);
}

/** The places in `value` that a form, which reads as `kept`, would drop or change. */
export function lostInForm(value, kept, place = "") {
  const areAlike = [isObject, Array.isArray].some((is) => is(value) && is(kept));
  if (!areAlike) return same(value, kept) ? [] : [place || "this value"];
  return Object.entries(value).flatMap(([key, inner]) =>
    lostInForm(inner, kept[key], place ? `${place}.${key}` : key),
  );
}

const inside = (editor, steps) => (steps.length && editor?.at?.(steps)) || editor;

function resolve(schema, root, depth = 0) {
  if (!isObject(schema) || depth > 20) return {};
  const { $ref, allOf, ...own } = schema;
  // A large limit or example becomes a plain number. Unlike a value, it may be rounded.
  for (const key of Object.keys(own).filter((each) => /^(min|max|examples)/.test(each))) {
    own[key] &&= JSON.parse(JSON.stringify(own[key]));
  }
  const step = (part, key) => part?.[key.replaceAll("~1", "/").replaceAll("~0", "~")];
  const base = $ref ? $ref.split("/").slice(1).reduce(step, root) : allOf?.[0];
  return base ? { ...resolve(base, root, depth + 1), ...own } : own;
}

/** What a value may be: one schema for each alternative, null among them. */
function variantsOf(schema, root, depth = 0) {
  const { anyOf, oneOf, ...shared } = schema;
  const listed = anyOf ?? oneOf;
  if (listed && depth < 5)
    return listed.flatMap((each) => variantsOf(resolve(each, root), root, depth + 1));
  if (schema.enum || "const" in schema || schema.isJson) return [schema];
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...shared, type }));
  return schema.type ? [schema] : ANY.anyOf;
}

function editor(given, place) {
  const schema = resolve(given, place.root);
  const all = variantsOf(schema, place.root);
  const variants = all.filter((each) => each.type !== "null");
  const slot = {
    ...place,
    hint: schema.description,
    fallback: schema.default,
    given: place.value !== undefined,
    nullable: variants.length < all.length,
    value: place.value === undefined ? schema.default : place.value,
  };
  if (variants.length === 0) return single({ enum: [null] }, slot);
  return variants.length === 1 ? single(variants[0], slot) : union(variants, slot);
}

function single(schema, slot) {
  if (schema.isJson) return jsonEditor(slot);
  if (schema.enum || "const" in schema) return choice(schema.enum ?? [schema.const], schema, slot);
  if (schema.type === "boolean") return choice([true, false], schema, slot);
  if (schema.type === "object" && schema.properties)
    return group(() => properties(schema, slot), slot);
  if (schema.type === "object") return dictionary(schema, slot);
  if (schema.prefixItems) return group(() => tuple(schema, slot), slot);
  if (schema.type === "array") return list(schema, slot);
  return schema.type === "string" ? text(schema, slot) : numeric(schema, slot);
}

/** What an empty control means: null only where leaving the value out would not say the same. */
const blank = ({ nullable, required, fallback, given, value }) =>
  nullable && (required || (fallback ?? null) !== null || (given && value === null))
    ? null
    : undefined;
const needed = (slot) => slot.required && !slot.nullable;

const aside = (slot, type) => [
  h("small", [!slot.picker && type, !needed(slot) && "optional"].filter(Boolean).join(" · ")),
  slot.picker,
  slot.remove,
];

const labelled = (control, type, slot) => field(slot.name, control, slot.hint, aside(slot, type));

/** A time that may lack a zone has no `format`, and shows its form in an example instead. */
function formatOf({ format, examples: [example] = [] }) {
  if (/^\d{4}-\d\d-\d\dT\d\d:\d\d/.test(example)) return format ?? "date-time";
  return format ?? (/^\d\d:\d\d:\d\d$/.test(example) ? "time" : undefined);
}

function text(schema, slot) {
  const value = typeof slot.value === "string" ? slot.value : "";
  const format = formatOf(schema);
  const isTime = format === "date-time" || format === "time";
  const zoned = isTime && (Boolean(schema.format) || schema.examples[0].endsWith("Z"));
  // A picker cannot show a given time's zone, so such a value is edited as text.
  const type = isTime && value ? "text" : INPUT_TYPES[format];
  const oneLine =
    type || schema.format || schema.pattern || schema.examples || schema.maxLength <= 200;
  const control = h(oneLine ? "input" : "textarea", {
    type,
    step: isTime && 1,
    rows: !oneLine && 1,
    required: needed(slot),
    minlength: schema.minLength,
    placeholder: schema.examples?.[0],
  });
  control.value = value;
  const shown = control.value;
  function read() {
    // A control drops or changes the line breaks of what is put in it.
    if (value && control.value === shown) return value;
    const emptied = (slot.fallback && !slot.nullable) || (slot.given && slot.value === "");
    if (!control.value) return emptied ? "" : blank(slot);
    if (!isTime || type === "text") return control.value;
    const local = control.value.replace(/(^|T)(\d\d:\d\d)$/, "$1$2:00");
    if (!zoned) return local;
    return type === "time" ? `${local}Z` : new Date(local).toISOString();
  }
  const kind = zoned && type === "time" ? "time in UTC" : (format ?? "text");
  return { node: labelled(control, kind, slot), read };
}

function numeric(schema, slot) {
  const whole = schema.type === "integer";
  const control = h("input", {
    type: "number",
    step: whole ? 1 : "any",
    min: schema.minimum,
    max: schema.maximum,
    required: needed(slot),
    value: typeof slot.value === "number" ? slot.value : slot.value?.rawJSON,
  });
  function read() {
    if (!control.value) return blank(slot);
    return /^-?\d+$/.test(control.value)
      ? parseExact(String(BigInt(control.value)))
      : Number(control.value);
  }
  return { node: labelled(control, whole ? "whole number" : "number", slot), read };
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function choice(listed, schema, slot) {
  const values = slot.nullable && blank(slot) === null ? [...listed, null] : listed;
  const words = new Map([
    [true, "Yes"],
    [false, "No"],
    [null, "None"],
  ]);
  const options = values.map((value, index) => [String(index), words.get(value) ?? asText(value)]);
  const isGiven = (value) => same(value, slot.value);
  const chosen = slot.required && values.length === 1 ? 0 : values.findIndex(isGiven);
  if (chosen < 0 || (!slot.required && slot.fallback === undefined) || slot.fallback === null) {
    options.unshift(["", slot.required ? "Choose…" : "Not set"]);
  }
  const control = select({ required: slot.required }, options, String(chosen));
  return { node: labelled(control, "", slot), read: () => values[control.value] };
}

export function jsonEditor(slot) {
  const control = h("textarea.mono", { rows: 3, spellcheck: "false", required: needed(slot) });
  control.value = slot.value === undefined ? "" : JSON.stringify(slot.value, null, 2);
  const read = () => (control.value.trim() ? parseExact(control.value) : blank(slot));
  control.oninput = () => {
    try {
      read();
      control.setCustomValidity("");
    } catch (error) {
      control.setCustomValidity(`This is not JSON: ${error.message}`);
    }
  };
  return { node: labelled(control, "JSON", slot), read };
}

function fits(schema, value) {
  if (schema.enum || "const" in schema)
    return (schema.enum ?? [schema.const]).some((each) => same(each, value));
  if (Array.isArray(value)) return schema.type === "array";
  if (Number.isInteger(value) || value?.rawJSON) return ["integer", "number"].includes(schema.type);
  if (!isObject(value)) return schema.type === typeof value;
  const fitsKey = ([key, inner]) => {
    const wanted = schema.properties[key];
    return wanted && (!(wanted.enum || "const" in wanted) || fits(wanted, inner));
  };
  return schema.type === "object" && (!schema.properties || Object.entries(value).every(fitsKey));
}

function union(variants, slot) {
  const nameOf = (each) =>
    each.title ??
    each.enum?.map(asText).join(", ") ??
    (each.properties
      ? `{${Object.keys(each.properties).join(", ")}}`
      : (TYPE_NAMES[each.type] ?? each.type));
  const given = (slot.value ?? null) !== null;
  const first = Math.max(
    0,
    variants.findIndex((each) => given && (each.isJson || fits(each, slot.value))),
  );
  const options = variants.map((each, index) => [String(index), nameOf(each)]);
  const picker = select(
    { "aria-label": `Type of ${slot.name}`, class: "picker" },
    options,
    String(first),
  );
  const node = h("div");
  let current;
  const draw = (value) => {
    current = single(variants[picker.value], { ...slot, value, picker });
    fill(node, current.node);
  };
  picker.onchange = () => {
    draw(undefined);
    picker.focus();
  };
  draw(slot.value);
  return { node, read: () => current.read(), at: (steps) => current.at?.(steps) };
}

const fieldset = (slot, type, ...content) =>
  h(
    ".field",
    { role: "group", "aria-label": slot.name },
    h(".label", h("span", slot.name), aside(slot, type)),
    slot.hint && h("p.hint", slot.hint),
    h(".nested", content),
  );

const addButton = (label, onclick) => h("button.small", { onclick }, icon("plus"), label);
const focusIn = (node) =>
  node.querySelector("input, textarea, select:not(.picker), button.small")?.focus();

/** An optional group is built only on request, which is also what ends a recursive type. */
function group(build, slot) {
  const body = h(".stack");
  let inner = null;
  function draw(present) {
    inner = present ? build() : null;
    const onclick = () => {
      draw(!present);
      focusIn(body);
    };
    const toggle = present
      ? h("button.small", { onclick }, `Leave out ${slot.name}`)
      : addButton(`Set ${slot.name}`, onclick);
    fill(body, inner?.node, !needed(slot) && toggle);
  }
  draw(needed(slot) || (slot.value ?? null) !== null);
  return {
    node: fieldset(slot, "", body),
    read: () => (inner ? inner.read() : blank(slot)),
    at: (steps) => inner?.at(steps),
  };
}

function properties(schema, { root, value }) {
  const editors = Object.entries(schema.properties ?? {}).map(([name, inner]) => {
    const own = isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
    return [
      name,
      editor(inner, { root, name, value: own, required: Boolean(schema.required?.includes(name)) }),
    ];
  });
  const read = () =>
    Object.fromEntries(
      editors.map(([name, each]) => [name, each.read()]).filter(([, it]) => it !== undefined),
    );
  return {
    node: h(
      ".stack",
      editors.map(([, each]) => each.node),
    ),
    read,
    at: ([key, ...rest]) => inside(new Map(editors).get(key), rest),
  };
}

function tuple(schema, { root, name, value }) {
  const editors = schema.prefixItems.map((inner, index) =>
    editor(inner, { root, name: `${name} ${index + 1}`, value: value?.[index], required: true }),
  );
  return {
    node: h(
      ".stack",
      editors.map((each) => each.node),
    ),
    read: () => editors.map((each) => each.read()),
    at: ([index, ...rest]) => inside(editors[index], rest),
  };
}

/** Rows that can be added and removed. `collect` makes one value of theirs. */
function rows(slot, type, { initial, most, makeRow, collect }) {
  const editors = new Set();
  const body = h(".stack");
  let made = 0;
  // To change a stored list to an empty one, a caller must send it empty, not leave it out.
  const sendEmpty = h("input", { type: "checkbox", checked: slot.given && slot.value !== null });
  const emptyChoice = h("label.tick", sendEmpty, `Send ${slot.name} empty`);
  const hasDefault = Object.keys(slot.fallback ?? {}).length > 0;
  const showChoice = () => (emptyChoice.hidden = editors.size > 0 || slot.required || hasDefault);
  const adder = addButton(`Add to ${slot.name}`, () => focusIn(add().node));
  function add(value) {
    const name = `${slot.name} ${++made}`;
    const remove = iconButton("close", `Remove ${name}`, () => {
      editors.delete(row);
      row.node.remove();
      markRepeats();
      adder.hidden = false;
      sendEmpty.checked = true;
      showChoice();
      adder.focus();
    });
    const row = makeRow({ root: slot.root, name, value, remove, required: true });
    editors.add(row);
    adder.before(row.node);
    adder.hidden = editors.size >= most;
    showChoice();
    return row;
  }
  /** Of two rows with one key, only the later would be sent. */
  function markRepeats() {
    const keys = new Set();
    for (const row of [...editors].filter((each) => each.key)) {
      const complaint = keys.has(row.key()) ? "An earlier row has this key." : "";
      row.node.querySelector("input, textarea, select").setCustomValidity(complaint);
      keys.add(row.key());
    }
  }
  body.oninput = markRepeats;
  body.append(adder, emptyChoice);
  showChoice();
  for (const value of initial) add(value);
  function read() {
    if (!emptyChoice.hidden && !sendEmpty.checked) return blank(slot);
    return collect([...editors].map((each) => each.read()));
  }
  const at = ([step, ...rest]) => {
    const all = [...editors];
    return inside(all.find((each) => each.key?.() === step) ?? all[step], rest);
  };
  return { node: fieldset(slot, type, body), read, at };
}

function list(schema, slot) {
  const least = needed(slot) ? Math.min(schema.minItems ?? 0, 20) : 0;
  return rows(slot, "list", {
    initial: Array.isArray(slot.value) ? slot.value : Array(least).fill(),
    most: schema.maxItems,
    makeRow: (place) => editor(schema.items, place),
    collect: (values) => values,
  });
}

function dictionary(schema, slot) {
  function makeRow({ root, name, value: [key, value] = [], remove }) {
    const keySchema = { type: "string", maxLength: 200, ...schema.propertyNames };
    const pair = [
      editor(keySchema, { root, name: `${name} key`, value: key, required: true }),
      editor(schema.additionalProperties, {
        root,
        name: `${name} value`,
        value,
        remove,
        required: true,
      }),
    ];
    return {
      node: h(
        ".pair",
        pair.map((each) => each.node),
      ),
      read: () => pair.map((each) => each.read()),
      key: () => pair[0].read(),
    };
  }
  return rows(slot, "keys and values", {
    initial: isObject(slot.value) ? Object.entries(slot.value) : [],
    most: schema.maxProperties,
    makeRow,
    collect: Object.fromEntries,
  });
}
