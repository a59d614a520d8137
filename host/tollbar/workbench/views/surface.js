// One entry of the catalog: what it is, and the means to use it.

import { ApiError, mcp, path, root, send } from "../api.js";
import { ask } from "../parts/dialogs.js";
import { h } from "../parts/dom.js";
import { number } from "../parts/format.js";
import { badge, copyable } from "../parts/layout.js";
import { forPeople } from "../parts/messages.js";
import { block, contents, json, plainText } from "../parts/output.js";
import { questionsOf } from "../parts/question.js";
import { runner } from "../parts/runner.js";
import { sentence } from "../parts/states.js";
import { tasksOf } from "../parts/tasks.js";
import { href } from "../routes.js";
import { runWidget } from "../widgets/bridge.js";
import { skill } from "./skill.js";

const KINDS = { tool, workflow, skill, command, resource, route, widget, team };

/** Returns `{ node, close, reopen }`. Only a result's widget is stopped while it is closed. */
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
  return { node, close: () => app.running?.close(), reopen: () => app.running?.restart() };
}

const objectOf = (properties, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  required,
});

function warning(name, tools) {
  const destructive = tools.filter((each) => each.annotations.destructiveHint);
  if (!destructive.length) return null;
  const names = destructive.map((each) => each.name).join(", ");
  const text = `The package marks ${names} as destructive: it may delete or overwrite data.`;
  return () => ask({ title: `Run ${name}?`, text, verb: "Run it", danger: true });
}

function tool(entry, { catalog, session }, app) {
  const shownBy = catalog.widgets.find(({ name }) => name === entry.widget);
  const asTask = tasksOf(entry.name, session);
  async function call(values, taskId, put) {
    const params = { name: entry.name, arguments: values, _meta: { "tollbar/taskId": taskId } };
    const result = await mcp("tools/call", params, put);
    if (!result.isError) return result;
    const meta = (name) => result._meta?.[`tollbar/${name}`];
    const kind = meta("errorClass") ?? "ToolError";
    const text = result.content.map((each) => each.text ?? "").join("\n");
    const details = { kind, invocationId: meta("invocationId"), url: meta("url") };
    throw new ApiError(forPeople(kind, text), details);
  }
  async function run(values) {
    app.running?.close();
    const result = await asTask(values, (taskId, put) => call(values, taskId, put));
    const id = result._meta?.["tollbar/invocationId"];
    const { content, structuredContent } = result;
    const [{ text } = {}, more] = content;
    const isJson = structuredContent && !more && structuredContent.result !== text && parses(text);
    const called = { name: entry.name, inputSchema: entry.inputSchema };
    app.running = shownBy && runWidget(shownBy, { tool: called, arguments: values, result });
    const shown = isJson ? json(text) : content.map(block);
    const unsaid = !content.length && structuredContent && json(JSON.stringify(structuredContent));
    return { id, content: [shown, unsaid, app.running?.node] };
  }
  const schemas = { "Input schema": entry.inputSchema, "Output schema": entry.outputSchema };
  const disclose = ([name, schema]) =>
    schema && h("details", h("summary", name), json(JSON.stringify(schema)));
  return [
    runner(entry.inputSchema, "Run", run, warning(entry.name, [entry])),
    h(".stack.tight.ruled", Object.entries(schemas).map(disclose)),
  ];
}

function parses(text) {
  try {
    return (JSON.parse(text), true);
  } catch {
    return false;
  }
}

/** The host counts steps from 0, as a manifest does. The list on screen counts from 1. */
function inScreenNumbers(message) {
  const [start, index, name] = /^Step (\d+) \((\S+)\)/.exec(message) ?? [];
  if (!start) return message;
  const done =
    ["No earlier step ran.", "Step 1 took effect."][index] ?? `Steps 1 to ${index} took effect.`;
  return `Step ${Number(index) + 1} (${name})${message.slice(start.length)} ${done}`;
}

function workflow(entry, { catalog, session }) {
  const tools = catalog.tools.filter(({ name }) => entry.tools.includes(name));
  const step = (name) =>
    h("li", h("a.mono", { href: href("catalog", { open: `tool:${name}` }) }, name));
  const asTask = tasksOf(entry.name, session);
  async function run(values) {
    const start = (taskId) =>
      send("POST", path`v1/workflows/${entry.name}`, values, {
        "Idempotency-Key": taskId,
        Prefer: "questions",
      });
    try {
      const { invocationId, result } = await asTask(values, start);
      return { id: invocationId, content: json(JSON.stringify(result)) };
    } catch (error) {
      throw Object.assign(error, { message: inScreenNumbers(error.message) });
    }
  }
  return [
    h(".stack.tight", h("h3", "Steps"), h("ol.steps", entry.tools.map(step))),
    runner(entry.inputSchema, "Run", run, warning(entry.name, tools)),
  ];
}

function command({ name, arguments: parameters }) {
  const questions = questionsOf(name);
  const property = ({ name, description, choices }) => [
    name,
    { type: "string", description, ...(choices.length && { enum: choices }) },
  ];
  const required = parameters.filter((each) => each.required).map((each) => each.name);
  return runner(
    objectOf(Object.fromEntries(parameters.map(property)), required),
    "Show the prompt",
    async (values) => {
      const asked = mcp("prompts/get", { name, arguments: values }, questions.put);
      const { messages } = await asked.finally(questions.close);
      return { content: messages.map((message) => block(message.content)) };
    },
  );
}

function resource({ uri }) {
  const expression = /\{([+#./?&]?)([\w,*]+)\}/g;
  const namesIn = (list) => list.match(/\w+/g);
  const found = [...uri.matchAll(expression)];
  const names = found.flatMap(([, , list]) => namesIn(list));
  const required = found.flatMap(([, lead, list]) =>
    ["", "+"].includes(lead) ? namesIn(list) : [],
  );
  const properties = names.map((name) => [name, { type: "string", maxLength: 200 }]);

  async function read(values) {
    const filled = uri.replace(expression, (_, lead, list) => {
      const given = namesIn(list).filter((name) => values[name] !== undefined);
      const encoded = (name) => encodeURIComponent(values[name]);
      if (!given.length) return "";
      if (/[?&]/.test(lead))
        return lead + given.map((name) => `${name}=${encoded(name)}`).join("&");
      const wide = /[+#]/.test(lead) || list.endsWith("*");
      const joined = given.map(encoded).join(/[./]/.test(lead) ? lead : ",");
      return lead.replace("+", "") + joined.replaceAll("%2F", wide ? "/" : "%2F");
    });
    return { content: (await mcp("resources/read", { uri: filled })).contents.map(contents) };
  }
  const schema = objectOf(Object.fromEntries(properties), required);
  return [copyable(uri, "the URI"), runner(schema, "Read", read)];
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
