// A running tool's question to the person.

import { ask } from "./dialogs.js";
import { schemaForm } from "./schema-form.js";

/** Resolves to an elicitation's result. Closing the dialog declines. */
export async function answerQuestion(tool, { message, requestedSchema }) {
  const form = schemaForm(requestedSchema);
  let content;
  const answered = await ask({
    title: `${tool} asks`,
    text: message,
    fields: form.node,
    verb: "Answer",
    act: () => void (content = form.read() ?? {}),
  });
  return answered ? { action: "accept", content } : { action: "decline" };
}
