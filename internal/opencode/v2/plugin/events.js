// Passes OpenCode's events on, and keeps what a stream that opens late has missed.

import { noteGoal } from "./session.js";

/** @typedef {import("./index.js").Context} Context */
/** @typedef {{type: string, data: any}} Event */

/** @type {Set<import("node:http").ServerResponse>} */
export const streams = new Set();

/** @type {Map<string, Event>} the events that began something which has not ended, by its id */
const open = new Map();

/** @type {{ctx: Context, subscription: AbortController} | undefined} */
let followed;

/**
 * @param {Event} event
 * @returns {void}
 */
export function broadcast({ type, data }) {
  for (const stream of streams) stream.write(`data: ${JSON.stringify({ type, data })}\n\n`);
}

/**
 * Follows the events through one of the contexts: each hears those of all folders.
 * @param {Map<string, Context>} contexts
 * @returns {Promise<void>}
 */
export async function follow(contexts) {
  if (followed && contexts.get(followed.ctx.location.directory) === followed.ctx) return;
  followed?.subscription.abort();
  const [ctx] = contexts.values();
  followed = ctx && { ctx, subscription: new AbortController() };
  if (!followed) return;
  try {
    for await (const event of ctx.event.subscribe({ signal: followed.subscription.signal })) {
      if (event.type === "rpc.opencode.goal.changed") noteGoal(/** @type {any} A plugin's own event has no declared type. */ (event.data));
      if (!/^(session|permission|shell)\./.test(event.type)) continue;
      note(event);
      broadcast(event);
    }
  } catch {
    // The folder was unloaded, and its cleanup has called this again.
  }
}

/**
 * @param {Event} event
 * @returns {void}
 */
function note(event) {
  const { type, data } = event;
  if (type === "session.execution.started") open.set(data.sessionID, event);
  else if (type === "permission.asked") open.set(data.id, event);
  else if (type === "shell.created") open.set(data.info.id, event);
  else if (type === "permission.replied") open.delete(data.requestID);
  else if (type === "shell.exited") open.delete(data.id);
  else if (type.startsWith("session.execution.")) {
    for (const [id, began] of open) if (began.data.sessionID === data.sessionID) open.delete(id);
  }
}

/**
 * Returns what is going on now, as the events that began it. A subagent's comes behind
 * those that created it and the subagents above it.
 * @param {Context} ctx
 * @returns {Promise<Event[]>}
 */
export async function state(ctx) {
  const events = [...open.values()];
  for (let { sessionID } of events.map((event) => event.data)) {
    while (sessionID) {
      const { parentID, agent } = await ctx.session.get({ sessionID });
      if (parentID) events.unshift({ type: "session.found", data: { sessionID, parentID, agent } });
      sessionID = parentID;
    }
  }
  return events;
}
