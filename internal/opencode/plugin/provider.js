// Stands between OpenCode and a provider. What to change in a request is decided in Go: see package mend.

import { ask } from "./gate.js";

/** @typedef {{session: string, parentOf: import("./gate.js").ParentOf, origin?: string, summary?: boolean}} Asker */

/** The statuses with which a provider may object to what it was sent. */
const refusals = [400, 413, 415, 422];

/** @type {Map<string, string>} the sessions whose requests go as they are, with the origin that Go knows of */
const clean = new Map();

/**
 * @param {Asker} asker
 * @param {string} body
 * @param {object} news See ModelRequest in Go.
 * @returns {Promise<string | undefined>} the body to send in its place
 */
async function mend({ session, parentOf, origin, summary }, body, news) {
  try {
    const answer = await ask("/mend", session, parentOf, { body: JSON.parse(body), origin, summary, ...news });
    const mended = await answer?.json() ?? { clean: true };
    if (mended.clean) clean.set(session, origin ?? "");
    else clean.delete(session);
    return mended.body;
  } catch {
    return undefined; // The request then fares as it would without us.
  }
}

/**
 * Returns a body without what the provider has refused earlier, or nothing if it is good as it is.
 * @param {Asker} asker
 * @param {() => string | Promise<string>} read
 * @returns {Promise<string | undefined>}
 */
export async function withhold(asker, read) {
  return clean.get(asker.session) === (asker.origin ?? "") ? undefined : await mend(asker, await read(), {});
}

/**
 * Returns the response that OpenCode is to get for a request.
 * @param {Asker} asker
 * @param {Response} response
 * @param {() => string | Promise<string>} read gives the body that was sent
 * @param {(body: string) => Promise<Response>} post sends the request again
 * @returns {Promise<Response>}
 */
export async function settle(asker, response, read, post) {
  if (refusals.includes(response.status)) response = await search(asker, await read(), post).catch(() => response);
  const type = response.headers.get("content-type") ?? "";
  if (!response.ok || !response.body) return response;
  if (type.includes("html") && await isPage(response)) {
    // OpenCode (1.19.5, 2.2.5) would ask again and again.
    return Response.json({ error: { message: "The address has answered with a web page" } }, { status: 404 });
  }
  // Amazon Bedrock's stream is binary.
  return type.startsWith("text/") ? new Response(response.body.pipeThrough(finisher()), response) : response;
}

/**
 * Sends a refused request again, and then with one change after another, until the provider takes it.
 * @param {Asker} asker
 * @param {string} body
 * @param {(body: string) => Promise<Response>} post
 * @returns {Promise<Response>}
 */
async function search(asker, body, post) {
  const refusal = await post(body);
  if (!refusals.includes(refusal.status)) return refusal;
  const evidence = { status: refusal.status, words: await refusal.clone().text() };
  for (let step = 0;; step++) {
    const changed = await mend(asker, body, { ...evidence, step });
    if (!changed) return refusal;
    const response = await post(changed);
    if (!response.ok) {
      await response.body?.cancel();
      if (refusals.includes(response.status)) continue;
      return refusal;
    }
    // The provider may only have recovered meanwhile.
    const control = await post(body);
    if (control.ok) {
      await response.body?.cancel();
      return control;
    }
    await control.body?.cancel();
    await mend(asker, body, { ...evidence, step, taken: true, needed: refusals.includes(control.status) });
    return response;
  }
}

/**
 * Some gateways call a stream of events a web page too.
 * @param {Response} response
 * @returns {Promise<boolean>}
 */
async function isPage(response) {
  const reader = response.clone().body?.getReader();
  const start = new TextDecoder().decode((await reader?.read())?.value);
  reader?.cancel();
  return start.trimStart().startsWith("<");
}

/**
 * Gives a finish reason to a chat completion that is done without one. OpenCode (1.19.5, 2.2.5)
 * would ask again, and each answer would be paid for: anomalyco/opencode#43379.
 * @returns {TransformStream<Uint8Array, Uint8Array>}
 */
function finisher() {
  const decoder = new TextDecoder(), encoder = new TextEncoder();
  let line = "", lacking = "";
  /** @type {(lines: string, out: TransformStreamDefaultController<Uint8Array>) => void} */
  const pass = (lines, out) => {
    if (!lacking && /"choices"\s*:/.test(lines)) lacking = "stop";
    if (lacking === "stop" && /"tool_calls"\s*:\s*\[\s*\{/.test(lines)) lacking = "tool_calls";
    if (/"finish_reason"\s*:\s*"\w|"error"\s*:\s*[{"]/.test(lines)) lacking = "nothing";
    if (lacking && lacking !== "nothing") {
      const end = JSON.stringify({ choices: [{ index: 0, delta: {}, finish_reason: lacking }] });
      lines = lines.replace(/^data: ?\[DONE\]/m, `data: ${end}\n\n$&`);
    }
    if (lines) out.enqueue(encoder.encode(lines));
  };
  return new TransformStream({
    transform(bytes, out) {
      const text = decoder.decode(bytes, { stream: true }), end = text.lastIndexOf("\n") + 1;
      if (end > 0) pass(line + text.slice(0, end), out);
      line = end > 0 ? text.slice(end) : line + text;
    },
    flush: (out) => pass(line, out),
  });
}
