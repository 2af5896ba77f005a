// When a request lacks the reminder that plan mode has begun or ended, OpenCode (2.2.5) adds it, and
// also queues it for the history. Once the answer is done, it finds that queue and asks the model again.
// That happens with `"default_agent": "plan"`, and after an undo or a summary. No upstream issue is known.

/** @type {Map<string, string[]>} by session, the texts in its latest request that were not in its history */
const added = new Map();

/**
 * Ends the work in place of a request that has nothing new but such a reminder. See answeredAlready in Go.
 * @param {{sessionID: string, messages: any[]}} request
 * @returns {void}
 */
export function answerOnce({ sessionID, messages }) {
  const [before, last] = messages.slice(-2);
  const isRepeat = before?.role === "assistant" && last?.id && added.get(sessionID)?.includes(last.content[0]?.text);
  added.set(sessionID, messages.filter(({ role, id }) => role === "user" && !id).map(({ content }) => content[0]?.text));
  if (isRepeat) throw new Error("ora-opencode: the prompt has been answered already");
}
