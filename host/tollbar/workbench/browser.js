// This browser's sign-in: a cookie that no script reads, and a secret in this origin's storage.

const root = new URL("../", import.meta.url);
const SECRET = `tollbar browser ${root.pathname}`;
const ATTEMPT = `tollbar attempt ${root.pathname}`;

function secret() {
  try {
    return localStorage.getItem(SECRET);
  } catch {
    return null;
  }
}

export const isSignedIn = () => Boolean(secret());

export async function auth(name, body = {}) {
  const response = await fetch(new URL(`auth/${name}`, root), {
    method: "POST",
    headers: { "Tollbar-Browser": secret() || "none", "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw Object.assign(new Error("The host did not answer. Try again."), { unanswered: true });
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) {
    const message = answer.error?.message ?? `The host answered ${response.status}.`;
    throw Object.assign(new Error(message), { kind: answer.error?.class });
  }
  if ("secret" in answer) localStorage.setItem(SECRET, answer.secret);
  return answer;
}

/** Leaves for the provider, and comes back to this address. */
export async function signInAtProvider() {
  const attempt = crypto.getRandomValues(new Uint32Array(8)).join("-").padEnd(32, "0");
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ attempt, back: location.href }));
  location.assign((await auth("start", { attempt })).next);
}

/** Resolves to the address at which the sign-in began. */
export async function returnFromProvider() {
  const { attempt, back } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  const query = location.search.slice(1);
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", location.pathname);
  await auth("finish", { attempt, query });
  return back;
}

/** Resolves to `provider`, `link`, or `null` where the host signs nobody in itself. */
export async function wayIn() {
  const reply = await fetch(new URL("workbench/sign-in.json", root)).catch(() => null);
  return reply?.ok ? (await reply.json()).way : null;
}
