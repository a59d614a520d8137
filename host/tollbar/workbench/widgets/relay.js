// The MCP requests that a widget may make: those for its own package's tools and resources.
// Anything else gets the answer that the host gives for what does not exist.

import { ApiError, get, mcp } from "../api.js";
import { forPeople } from "../parts/messages.js";

const INVALID_PARAMS = -32602;
const RESOURCE_NOT_FOUND = -32002;
const TASK_ID = "tollbar/taskId";

/** Whether a URI could be an instance of a template. It errs towards yes. */
function couldMatch(template, uri) {
  const [first, ...literals] = template.split(/\{[^{}]*\}/);
  if (!literals.length) return uri === template;
  const last = literals.pop();
  if (!uri.startsWith(first) || !uri.endsWith(last)) return false;
  let at = first.length;
  return literals.every((literal) => {
    const found = uri.indexOf(literal, at);
    at = found + literal.length;
    return found >= 0;
  });
}

export function relayFor(packageId) {
  // A package's id has no underscore, so no other package's names start this way.
  const ownsName = (name) => typeof name === "string" && name.startsWith(`${packageId}_`);

  const isForWidget = ({ name, _meta }) =>
    ownsName(name) && _meta?.ui?.visibility?.includes("app") !== false;
  let modelOnly;

  /** A package may use any scheme, so a URI is its own only if no other package could answer it. */
  async function uriTest() {
    const { resources } = await get("v1/catalog");
    return (uri) => {
      if (typeof uri !== "string") return false;
      if (/^(ui|skill):/.test(uri)) return uri.split("/")[2] === packageId;
      const candidates = resources.filter((each) => couldMatch(each.uri, uri));
      return candidates.length > 0 && candidates.every((each) => each.package === packageId);
    };
  }

  async function listing(method, key, isOwn) {
    return { [key]: (await mcp(method))[key].filter(isOwn) };
  }

  return {
    "tools/list": () => listing("tools/list", "tools", isForWidget),
    async "tools/call"({ name, arguments: values, _meta }) {
      modelOnly ??= get("v1/tools").then(({ tools }) =>
        tools.filter(({ visibility }) => visibility?.includes("app") === false),
      );
      const refused = await modelOnly.catch((error) => ((modelOnly = null), Promise.reject(error)));
      if (!ownsName(name) || refused.some((each) => each.name === name))
        throw new ApiError(`Unknown tool: '${name}'.`, { code: INVALID_PARAMS });
      const meta = { [TASK_ID]: _meta?.[TASK_ID] };
      const result = await mcp("tools/call", { name, arguments: values, _meta: meta });
      const kind = result.isError && result._meta?.["tollbar/errorClass"];
      if (kind && result.content[0]?.text)
        result.content[0].text = forPeople(kind, result.content[0].text);
      return result;
    },

    async "resources/list"() {
      const owns = await uriTest();
      return listing("resources/list", "resources", ({ uri }) => owns(uri));
    },

    "resources/templates/list": () =>
      listing("resources/templates/list", "resourceTemplates", ({ name }) => ownsName(name)),

    async "resources/read"({ uri }) {
      const owns = await uriTest();
      if (!owns(uri))
        throw new ApiError(`Unknown resource: '${uri}'.`, { code: RESOURCE_NOT_FOUND });
      return mcp("resources/read", { uri });
    },
  };
}
