// Gives a job's session rules and tools of its own, beside the chats. See Confinement in Go.

/** @typedef {import("./index.js").Context} Context */
/** @typedef {{name: string, url: string, headers: Record<string, string>}} Server */

/** @type {Map<string, Server>} by session */
const servers = new Map();
/** @type {Set<string>} the names of the tools that they bring */
const names = new Set();
/** @type {WeakMap<Context, Promise<void>>} */
const added = new WeakMap();

/**
 * @param {Context} ctx
 * @param {{sessionID: string, hidden?: string[], only?: Server}} call
 * @returns {Promise<void>}
 */
export async function confine(ctx, { sessionID, hidden, only }) {
  /** @type {(effect: "allow" | "deny") => (action: string) => {action: string, resource: string, effect: "allow" | "deny"}} */
  const rule = (effect) => (action) => ({ action, resource: "*", effect });
  let permissions = (hidden ?? []).map((server) => `${server.replace(/[^\w-]/g, "_")}_*`).map(rule("deny"));
  if (only) {
    if (!added.has(ctx)) added.set(ctx, addTools(ctx, only));
    await added.get(ctx);
    servers.set(sessionID, only);
    // A session's allow outranks the user's deny, so nothing of OpenCode's own may be allowed here.
    permissions = [rule("deny")("*"), ...[...names].map(rule("allow"))];
  }
  await ctx.session.update({ sessionID, permissions });
}

/**
 * As an MCP server of OpenCode's, the tools would be offered to every session in the folder.
 * @param {Context} ctx
 * @param {Server} first
 * @returns {Promise<void>}
 */
async function addTools(ctx, first) {
  const { tools } = await request(first, "tools/list", {});
  for (const { name } of tools) names.add(`${first.name}_${name}`);
  await ctx.tool.transform((editor) => {
    for (const { name, description, inputSchema: input } of tools) {
      editor.add({
        name: `${first.name}_${name}`,
        description,
        input,
        options: { codemode: false },
        async execute(args, { sessionID }) {
          const server = servers.get(sessionID);
          if (!server) throw new Error("There is no such tool");
          const { content, isError } = await request(server, "tools/call", { name, arguments: args });
          if (isError) throw new Error(content[0].text);
          return { content: content[0].text };
        },
      });
    }
  });
}

/**
 * @param {Server} server
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
async function request({ url, headers }, method, params) {
  const response = await fetch(url, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json", accept: "application/json, text/event-stream" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
  const { result, error } = await response.json();
  if (error) throw new Error(error.message);
  return result;
}

/**
 * Leaves a job's session with its own tools only, and every other without them.
 * @param {{sessionID: string, tools: Record<string, unknown>}} request
 * @returns {void}
 */
export function keepApart({ sessionID, tools }) {
  for (const name of Object.keys(tools)) if (names.has(name) !== servers.has(sessionID)) delete tools[name];
}
