// Runs slash commands. `opencode acp` (2.2.5) follows only what begins with a prompt
// of its own. So where a command prompts its session, that prompt is taken aside,
// and put in place of a token that ora-opencode then sends through ACP.

/** @typedef {import("./index.js").Context} Context */
/** @typedef {{sessionID: string, prompt: {text: string}, metadata?: unknown}} Prompting */
/** @typedef {{token?: string, subtask?: string}} Outcome */

/** @type {Map<string, Outcome>} by the session whose command is running */
const running = new Map();
/** @type {Map<string, {token: string, prompt: Prompting["prompt"], metadata: unknown}>} by session */
const held = new Map();

/**
 * Is OpenCode's hook for every prompt.
 * @param {Prompting} prompting
 * @returns {void}
 */
export function holdPrompt(prompting) {
  const { sessionID, prompt, metadata } = prompting;
  const outcome = running.get(sessionID), earlier = held.get(sessionID);
  held.delete(sessionID);
  if (outcome) {
    outcome.token = crypto.randomUUID();
    held.set(sessionID, { token: outcome.token, prompt, metadata });
    throw new Error("ora-opencode sends this prompt itself");
  }
  if (earlier && prompt.text.includes(earlier.token)) {
    Object.assign(prompting, { prompt: earlier.prompt, metadata: earlier.metadata });
  }
}

/**
 * Runs a command. It returns null if there is none by that name.
 * @param {Context} ctx
 * @param {{sessionID: string, name: string, text: string}} call
 * @returns {Promise<Outcome | null>}
 */
export async function command(ctx, call) {
  const { data: commands } = await ctx.command.list();
  if (!commands.some((/** @type {{name: string}} */ { name }) => name === call.name)) return null;

  /** @type {Outcome} */
  const outcome = {};
  const watching = await ctx.session.hook("prompt", async (/** @type {Prompting} */ { sessionID }) => {
    if ((await ctx.session.get({ sessionID })).parentID === call.sessionID) outcome.subtask = sessionID;
  });
  running.set(call.sessionID, outcome);
  try {
    await ctx.session.command(call);
  } catch (error) {
    if (!outcome.token) throw error;
  } finally {
    running.delete(call.sessionID);
    await watching.dispose();
  }
  return outcome;
}
