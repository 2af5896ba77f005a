// A plugin for OpenCode 1.x. It brings each tool call to ora-opencode's gate, and sees to the requests to providers.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pass } from "./gate.js";
import { settle, withhold } from "./provider.js";

/** @typedef {{tool: string, sessionID: string, callID: string}} Call */
/** @typedef {{session: {get: (request: object) => Promise<{data: {parentID?: string}}>}}} Client */

/** @type {{noInstructions: boolean, restored: Record<string, string>}} See addPlugin in Go. */
const options = JSON.parse(readFileSync(join(import.meta.dirname ?? "", "..", "options.json"), "utf8"));

/**
 * Cuts the system prompt at the first instruction file. That also drops the notes on skills and MCP
 * servers which follow them, and a model that only reads has no use for those.
 * @param {unknown} _request
 * @param {{system: string[]}} prompt
 * @returns {void}
 */
function cutInstructions(_request, { system }) {
  if (options.noInstructions) system.forEach((text, i) => system[i] = text.split("Instructions from: ")[0]);
}

/**
 * @param {unknown} _command
 * @param {{env: Record<string, string | undefined>}} shell
 * @returns {void}
 */
function restoreVariables(_command, { env }) {
  for (const [name, value] of Object.entries(options.restored)) env[name] = value || undefined;
}

/**
 * OpenCode (1.19.5) does not tell an MCP server which session calls it, and a delegation belongs to a chat. So the session goes
 * among the arguments. The history and the cards have this same object under other keys, and must stay as the model wrote it.
 * @param {object} args
 * @param {string} session
 * @returns {void}
 */
function nameCaller(args, session) {
  const toJSON = (/** @type {string} */ key) => key === "arguments" ? { ...args, "ai.opencode/sessionID": session } : { ...args };
  Object.defineProperty(args, "toJSON", { value: toJSON, configurable: true });
}

/** @type {Map<string, import("./provider.js").Asker>} by session, for its latest request */
const askers = new Map();

// OpenCode (1.19.5) has no hook for a provider's response.
const plainFetch = globalThis.fetch;
globalThis.fetch = Object.assign(async (/** @type {RequestInfo | URL} */ url, /** @type {RequestInit} */ init = {}) => {
  const headers = new Headers(init.headers), written = init.body;
  const asker = askers.get(headers.get("x-opencode-session-id") ?? headers.get("x-session-id") ?? "");
  if (!asker || typeof written !== "string") return plainFetch(url, init);
  const sent = await withhold({ ...asker, origin: new URL(String(url)).origin }, () => written) || written;
  const post = (/** @type {string} */ body) => plainFetch(url, { ...init, body });
  return settle(asker, await post(sent), () => sent, post);
}, plainFetch);

/**
 * Is called once for each folder.
 * @param {{client: Client, directory: string}} folder
 * @returns {object} the hooks
 */
export default function ({ client, directory: dir }) {
  const parentOf = async (/** @type {string} */ id) =>
    (await client.session.get({ path: { id }, throwOnError: true })).data.parentID;
  const compacting = new Set();
  return {
    "chat.params": (/** @type {{sessionID: string, agent: string}} */ { sessionID: session, agent }) =>
      agent === "title" || askers.set(session, { session, parentOf, summary: agent === "compaction" }),
    "experimental.session.compacting": (/** @type {Call} */ { sessionID }) => compacting.add(sessionID),
    // For a summary the messages are about to become one text, in which their pieces cannot be found.
    "experimental.chat.messages.transform": async (/** @type {unknown} */ _, /** @type {{messages: any[]}} */ { messages }) => {
      const session = messages[0]?.info.sessionID;
      const mended = compacting.delete(session) && await withhold({ session, parentOf }, () => JSON.stringify(messages));
      if (mended) messages.splice(0, Infinity, ...JSON.parse(mended));
    },
    "experimental.chat.system.transform": cutInstructions,
    "shell.env": restoreVariables,
    "tool.execute.before": (/** @type {Call} */ { tool, sessionID, callID: id }, /** @type {{args: object}} */ { args }) => {
      if (tool.startsWith("ora-opencode_delegat")) nameCaller(args, sessionID);
      return pass(sessionID, parentOf, { dir, id, tool, input: args });
    },
    // If Stop finds a command's subtask waiting here, OpenCode (1.19.5) runs it again at the next prompt.
    "tool.execute.after": (/** @type {Call} */ { tool, sessionID, callID: id }) =>
      tool === "task" || pass(sessionID, parentOf, { dir, id, tool, done: true }),
  };
}
