// The way to ora-opencode's gate. The plugins for both generations of OpenCode import the files in this folder.

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

/** @typedef {{dir: string, id: string, tool: string, input?: unknown, done?: boolean}} Call See ToolCall in Go. */
/** @typedef {(session: string) => Promise<string | undefined>} ParentOf */

/**
 * Reads the way to the gate, and deletes it, so that the model's commands cannot.
 * @returns {{url: string, authorization: string, calls: boolean} | undefined} nothing if this process has no gate
 */
function findGate() {
  const file = join(import.meta.dirname ?? "", "..", "gate.json");
  try {
    const way = JSON.parse(readFileSync(file, "utf8"));
    rmSync(file);
    return way;
  } catch {
    return undefined;
  }
}

const gate = findGate();

/** @type {Map<string, string[]>} */
const lineages = new Map();

/**
 * @param {string | undefined} session
 * @param {ParentOf} parentOf
 * @returns {Promise<string[]>} the session, and those above it
 */
async function lineageOf(session, parentOf) {
  if (!session) return [];
  const lineage = lineages.get(session) ?? [session, ...await lineageOf(await parentOf(session), parentOf)];
  lineages.set(session, lineage);
  return lineage;
}

/**
 * @param {string} path
 * @param {string} session
 * @param {ParentOf} parentOf
 * @param {object} question
 * @returns {Promise<Response | undefined>} nothing if this process has no gate
 */
export async function ask(path, session, parentOf, question) {
  if (!gate) return;
  const request = {
    method: "POST",
    headers: { authorization: gate.authorization },
    body: JSON.stringify({ ...question, lineage: await lineageOf(session, parentOf) }),
    timeout: false, // Bun would give up after five minutes.
  };
  return await fetch(gate.url + path, request);
}

/**
 * Returns once the call may go on, and throws the reason if it may not.
 * @param {string} session
 * @param {ParentOf} parentOf
 * @param {Call} call
 * @returns {Promise<void>}
 */
export async function pass(session, parentOf, call) {
  const answer = gate?.calls ? await ask("/", session, parentOf, call) : undefined;
  const reason = await answer?.text();
  if (answer && !answer.ok) throw new Error(reason?.trim());
}
