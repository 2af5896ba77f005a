// Brings a tool call to ora-opencode's gate. The plugins for both generations of OpenCode import this file.

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

/** @typedef {{dir: string, id: string, tool: string, input?: unknown, done?: boolean}} Call See ToolCall in Go. */
/** @typedef {(session: string) => Promise<string | undefined>} ParentOf */

/**
 * Reads the way to the gate, and deletes it, so that the model's commands cannot.
 * @returns {{url: string, authorization: string} | undefined} nothing if this process has no gate
 */
function findGate() {
  const file = join(import.meta.dirname ?? "", "gate.json");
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
 * Returns once the call may go on, and throws the reason if it may not.
 * @param {string} session
 * @param {ParentOf} parentOf
 * @param {Call} call
 * @returns {Promise<void>}
 */
export async function pass(session, parentOf, call) {
  if (!gate) return;
  const request = {
    method: "POST",
    headers: { authorization: gate.authorization },
    body: JSON.stringify({ ...call, lineage: await lineageOf(session, parentOf) }),
    timeout: false, // Bun would give up after five minutes.
  };
  const answer = await fetch(gate.url, request);
  const reason = await answer.text();
  if (!answer.ok) throw new Error(reason.trim());
}
