// The host words its refusals for models and operators. These are the same facts for a person.

const COMMAND_ADVICE = /(?:[:;,]|(?<=\.))\s[^:;,.`]*`tollbar [^`]*`[^.:;]*/g;
const FIXED = {
  SessionExpired: "Your session has expired, so this was not done. Sign in, then try again.",
  SessionUnknown: "Your session has ended, so this was not done. Sign in, then try again.",
  ApprovalRequired: "This call needs someone's approval. It has not run, and costs nothing yet.",
  SecretRequired: "This needs a secret of your own. It has not run, and cost nothing.",
};

function budget(message) {
  const [, limit, spend, cost] =
    /budget of (\d+) and a spend of (\d+), and this call costs (\d+)/.exec(message) ?? [];
  const period = /\/(minute|hour|day|month)\b/.exec(message)?.[1];
  return [
    "There is not enough budget left, so this did not run.",
    limit && `It costs ${cost}, and ${spend} of ${limit} is spent.`,
    period
      ? `The budget starts again ${period === "day" ? "at midnight UTC" : `next ${period}`}.`
      : "Ask an administrator for a larger one.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** `kind` is the error's class. A package's own words are left as they are. */
export function forPeople(kind, message) {
  if (kind === "ToolError") return message;
  // A workflow's failure starts by naming its step.
  const [step = ""] = /^Step \d+ \(\S+\) failed[^.]*\. /.exec(message) ?? [];
  if (kind === "BudgetExhausted") return step + budget(message);
  if (Object.hasOwn(FIXED, kind)) return step + FIXED[kind];
  return message.replace(COMMAND_ADVICE, "").replace(/(?<!\.)\.\.(?!\.)/g, ".");
}
