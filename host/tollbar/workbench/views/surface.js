// One entry of the catalog: what it is, and the means to use it.

import { get, getBlob, mcp, path, root, send } from "../api.js";
import { ask, drawer } from "../parts/dialogs.js";
import { fill, h, icon } from "../parts/dom.js";
import { number, took } from "../parts/format.js";
import { badge, copyable } from "../parts/layout.js";
import { markdown } from "../parts/markdown.js";
import { block, contents, download, json, plainText } from "../parts/output.js";
import { jsonEditor, schemaForm } from "../parts/schema-form.js";
import { loading, notice, region, sentence } from "../parts/states.js";
import { href } from "../routes.js";
import { runWidget } from "../widgets/bridge.js";

const KINDS = { tool, workflow, skill, command, resource, route, widget, team };

/** Returns `{ node, close }`. */
export function surfaceDetails(entry, context) {
  const from = context.catalog.packages.find(({ name }) => name === entry.package);
  const app = { running: null };
  const marks = [
    badge(entry.kind, `kind-${entry.kind}`),
    badge(h("bdi", from?.title || entry.package)),
    entry.cost > 0 && badge(`Costs ${number(entry.cost)}`),
    entry.annotations?.readOnlyHint && badge("Read-only", "good"),
    entry.annotations?.destructiveHint && badge("Destructive", "bad"),
    entry.requires.map((feature) => badge(["Needs ", feature])),
  ];
  const node = h(
    ".stack.loose",
    h(
      "header.stack.tight",
      h(
        "h2",
        h("span.mono", entry.name),
        !entry.name.endsWith(entry.title) && h("bdi.quiet", entry.title),
      ),
      entry.description && h("p.description", sentence(entry.description)),
      h(".chips", marks),
    ),
    KINDS[entry.kind](entry, context, app),
  );
  return { node, close: () => app.running?.close() };
}

const objectOf = (properties, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  required,
});

/** A form, and below it what `run` makes of its values. `confirm` may call the run off. */
function runner(schema, verb, run, confirm) {
  let editor = schemaForm(schema);
  let asJson = false;
  const fields = h("div", editor.node);
  const outcome = h("section.stack.tight", { "aria-label": "Result", "aria-live": "polite" });
  const submit = h("button.primary", { type: "submit" }, icon("play"), verb);
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const toggle = h("button", { onclick: switchEditor }, "Edit as JSON");
  const onkeydown = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const form = h(
    "form.stack.ruled",
    { onsubmit, onkeydown },
    hasFields && fields,
    h(".actions", submit, hasFields && toggle),
  );

  function switchEditor() {
    const unreadable = [...form.elements].find((each) => each.validity.customError);
    if (unreadable) return unreadable.reportValidity();
    const value = editor.read();
    asJson = !asJson;
    editor = asJson
      ? jsonEditor({ name: "Arguments", required: true, value })
      : schemaForm(schema, value);
    toggle.textContent = asJson ? "Edit as a form" : "Edit as JSON";
    fill(fields, editor.node);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy || (confirm && !(await confirm()))) return;
    submit.ariaBusy = "true";
    fill(outcome, loading());
    const started = Date.now();
    const heading = (status, id) =>
      h(
        "header.outcome",
        h("h3", "Result"),
        status,
        h("small", took(started, Date.now())),
        id && h("code.id", id),
      );
    try {
      const { id, content } = await run(editor.read());
      fill(outcome, heading(badge("completed", "good"), id), content);
    } catch (error) {
      const status = badge(error.kind ?? "failed", "bad");
      fill(outcome, heading(status, error.invocationId), notice("bad", sentence(error.message)));
    }
    submit.ariaBusy = null;
    outcome.scrollIntoView({ block: "nearest" });
  }

  return [form, outcome];
}

function warning(name, tools) {
  const destructive = tools.filter((each) => each.annotations.destructiveHint);
  if (!destructive.length) return null;
  const names = destructive.map((each) => each.name).join(", ");
  const text = `The package marks ${names} as destructive: it may delete or overwrite data.`;
  return () => ask({ title: `Run ${name}?`, text, verb: "Run it", danger: true });
}

function tool(entry, { catalog }, app) {
  const shownBy = catalog.widgets.find(({ name }) => name === entry.widget);
  async function run(values) {
    app.running?.close();
    const result = await mcp("tools/call", { name: entry.name, arguments: values });
    const id = result._meta?.["tollbar/invocationId"];
    if (result.isError) {
      const details = { kind: result._meta?.["tollbar/errorClass"], invocationId: id };
      throw Object.assign(new Error(result.content[0].text), details);
    }
    const { content, structuredContent } = result;
    const isJson = structuredContent && structuredContent.result !== content[0].text;
    app.running = shownBy && runWidget(shownBy, { arguments: values, result });
    return {
      id,
      content: [isJson ? json(content[0].text) : content.map(block), app.running?.node],
    };
  }
  const schemas = { "Input schema": entry.inputSchema, "Output schema": entry.outputSchema };
  const disclose = ([name, schema]) =>
    schema && h("details", h("summary", name), json(JSON.stringify(schema)));
  return [
    runner(entry.inputSchema, "Run", run, warning(entry.name, [entry])),
    h(".stack.tight.ruled", Object.entries(schemas).map(disclose)),
  ];
}

function workflow(entry, { catalog }) {
  const tools = catalog.tools.filter(({ name }) => entry.tools.includes(name));
  const step = (name) =>
    h("li", h("a.mono", { href: href("catalog", { open: `tool:${name}` }) }, name));
  async function run(values) {
    const { invocationId, result } = await send("POST", path`v1/workflows/${entry.name}`, values);
    return { id: invocationId, content: json(JSON.stringify(result)) };
  }
  const schema = objectOf(Object.fromEntries(entry.inputs.map((name) => [name, {}])));
  return [
    h(".stack.tight", h("h3", "Steps"), h("ol.steps", entry.tools.map(step))),
    runner(schema, "Run", run, warning(entry.name, tools)),
  ];
}

function skill({ name }) {
  return region(async () => {
    const { content, files } = await get(path`v1/skills/${name}`);
    const opener = (file, label) =>
      h("button.link", { onclick: () => showFile(name, file) }, label);
    const local = (target, label) => {
      const file = target.replace(/^\.\/|#.*/g, "");
      return files.includes(file) ? opener(file, label) : null;
    };
    const others = files.filter((file) => file !== "SKILL.md");
    return [
      h(".ruled", markdown(content, local)),
      others.length > 0 &&
        h(
          ".stack.tight.ruled",
          h("h3", "Files"),
          h(
            "ul.files",
            others.map((file) => h("li.mono", opener(file, file))),
          ),
        ),
    ];
  });
}

function showFile(skillName, file) {
  const content = region(async () => {
    const blob = await getBlob(path`v1/skills/${skillName}/${file}`);
    const text = await blob.text();
    if (/[\0\uFFFD]/.test(text)) return download(blob, file.split("/").at(-1));
    return file.endsWith(".md") ? markdown(text) : plainText(text);
  });
  drawer(file, content);
}

function command({ name, arguments: parameters }) {
  const property = ({ name, description, choices }) => [
    name,
    { type: "string", description, ...(choices.length && { enum: choices }) },
  ];
  const required = parameters.filter((each) => each.required).map((each) => each.name);
  return runner(
    objectOf(Object.fromEntries(parameters.map(property)), required),
    "Show the prompt",
    async (values) => {
      const { messages } = await mcp("prompts/get", { name, arguments: values });
      return { content: messages.map((message) => block(message.content)) };
    },
  );
}

function resource({ uri }) {
  const variable = /\{(\+?)(\w+)(\*?)\}/g;
  const properties = [...uri.matchAll(variable)].map((found) => [
    found[2],
    { type: "string", maxLength: 200 },
  ]);
  async function read(values) {
    const filled = uri.replace(variable, (_, plus, name, star) => {
      const encoded = encodeURIComponent(values[name]);
      return plus || star ? encoded.replaceAll("%2F", "/") : encoded;
    });
    return { content: (await mcp("resources/read", { uri: filled })).contents.map(contents) };
  }
  return [copyable(uri, "the URI"), runner(objectOf(Object.fromEntries(properties)), "Read", read)];
}

function route({ method, path: place }) {
  const url = root.href + place.slice(1);
  return h(
    ".stack.tight",
    h("p.quiet", `Send ${method} here, with a token as the bearer header.`),
    copyable(url, "the URL"),
  );
}

function widget({ name }) {
  return h(
    ".actions",
    h("a.button.primary", { href: href("workspace", { widget: name }) }, "Open"),
  );
}

function team({ role, instructions }, { may }) {
  return [
    h("p", "A template for an agent with the role ", h("strong", role), "."),
    instructions && h(".stack.tight", h("h3", "Instructions"), plainText(instructions)),
    may("project.agents") && h(".actions", h("a.button", { href: href("agents") }, "Go to agents")),
  ];
}
