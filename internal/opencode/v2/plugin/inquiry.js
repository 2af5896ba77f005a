// Answers the chat's commands. See inquiry.go.

/** @typedef {import("./index.js").Context} Context */
/** @typedef {{sessionID: string, text?: string, limit?: number}} Inquiry */
/** @typedef {{kind: string, name?: string, size: number}} Share */

/**
 * @param {Context} ctx
 * @returns {Promise<object[]>}
 */
export async function servers(ctx) {
  return (await ctx.mcp.list()).data.map(({ name, status }) => ({ name, ...status }));
}

/**
 * @param {Context} ctx
 * @param {Inquiry} call
 * @returns {Promise<string>}
 */
export async function login(ctx, { text }) {
  const { integrationID } = (await ctx.mcp.list()).data.find(({ name }) => name === text) ?? {};
  const methods = integrationID && (await ctx.integration.get({ integrationID })).data?.methods;
  const method = methods && methods.find(({ type }) => type === "oauth");
  if (!method || !("id" in method)) return "";
  return (await ctx.integration.oauth.connect({ integrationID, methodID: method.id })).data.url;
}

/**
 * @param {Context} ctx
 * @param {Inquiry} call
 * @returns {Promise<object[]>}
 */
export async function sessions(ctx, { sessionID, text: search, limit }) {
  const { projectID: project } = await ctx.session.get({ sessionID });
  const { data } = await ctx.session.list({ project, parentID: null, search, limit, order: "desc" });
  return data.map(({ id, title, time, location }) => ({ id, title, time, directory: location.directory }));
}

/**
 * Builds a request as the chat's would be, and stops it once it is measured.
 * @param {Context} ctx
 * @param {Inquiry} call
 * @returns {Promise<Share[]>}
 */
export async function context(ctx, { sessionID }) {
  /** @type {Share[]} */
  const shares = [];
  const size = (/** @type {unknown} */ value) => JSON.stringify(value).length;
  const listed = await ctx.tool.list();
  const hook = await ctx.session.hook("generate", (request) => {
    if (request.sessionID !== sessionID) return;
    for (const { text } of request.system) shares.push(...partsOf(text, listed.flatMap(({ options }) => options?.namespace ?? [])));
    for (const [name, tool] of Object.entries(request.tools)) {
      shares.push({ kind: "tools", name: listed.find(({ id }) => id === name)?.options?.namespace, size: size(tool) });
    }
    for (const { role, content } of request.messages.slice(0, -1)) shares.push({ kind: role === "tool" ? "results" : "history", size: size(content) });
    throw new Error("ora-opencode has only measured this request");
  });
  try {
    await ctx.session.generate({ sessionID, prompt: "?" });
  } catch (error) {
    if (shares.length === 0) throw error;
  } finally {
    await hook.dispose();
  }
  return shares;
}

/**
 * OpenCode (2.2.5) puts instruction files, and the catalogue of MCP servers' tools, into the system prompt's text.
 * @param {string} text
 * @param {string[]} servers
 * @returns {Share[]}
 */
function partsOf(text, servers) {
  return text.split(/^(?=Instructions from: )/m).flatMap((section) => {
    const file = section.match(/^Instructions from: (.*)/)?.[1];
    if (file) return [{ kind: "instructions", name: file, size: section.length }];
    return section.split(/^(?=\S|\s*- )/m).map((entry) => {
      const name = servers.find((server) => entry.includes(`tools.${server}.`) || entry.includes(`tools["${server}"]`));
      return { kind: name ? "tools" : "prompt", name, size: entry.length };
    });
  });
}

/** @type {WeakMap<Context, {dispose: () => unknown}>} */
const offers = new WeakMap();

/**
 * Adds Ora's Skills to the folder's own, which keep their names.
 * @param {Context} ctx
 * @param {{skills: any[]}} call
 * @returns {Promise<void>}
 */
export async function offerSkills(ctx, { skills }) {
  const earlier = offers.get(ctx);
  offers.set(
    ctx,
    await ctx.skill.transform((editor) => {
      for (const skill of skills) if (!editor.get(skill.name)) editor.add({ id: skill.name, ...skill });
    }),
  );
  await earlier?.dispose();
  await ctx.skill.reload();
}
