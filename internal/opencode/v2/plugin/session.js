// Tells what ACP leaves out about a session.

/** @typedef {import("./index.js").Context} Context */

/** @type {Set<string>} the sessions that have an active goal */
const goals = new Set();

/**
 * @param {{sessionID: string, goal: {status: string} | null}} change
 * @returns {void}
 */
export function noteGoal({ sessionID, goal }) {
  if (goal?.status === "active") goals.add(sessionID);
  else goals.delete(sessionID);
}

/**
 * @param {{providerID: string, id: string} | null | undefined} model
 * @returns {string | undefined}
 */
function nameOf(model) {
  return model ? `${model.providerID}/${model.id}` : undefined;
}

/**
 * Returns what decides the model of a session that is given none.
 * @param {Context} ctx
 * @param {{sessionID: string, agent: string}} call with no agent for the default one, which is listed first
 * @returns {Promise<object>}
 */
export async function defaults(ctx, { sessionID, agent }) {
  const [session, { data: agents }, { data: fallback }, { data: providers }] = await Promise.all([
    ctx.session.get({ sessionID }),
    ctx.agent.list(),
    ctx.model.default(),
    ctx.provider.list({}),
  ]);
  const { id, model } = agents.find((a) => agent ? a.id === agent : a.mode !== "subagent" && !a.hidden) ?? {};
  const keyless = providers.some(({ id, settings }) => id === "opencode" && settings?.apiKey === "public");
  return {
    agent: id,
    model: nameOf(model),
    variant: model?.variant,
    fallback: nameOf(fallback),
    keyless,
    own: keyless && fallback?.providerID === "opencode" ? await ownModel(ctx, providers) : undefined,
    undecided: !session.model,
  };
}

/**
 * Returns OpenCode's first choice among the user's own providers. One that they have configured or
 * logged in to comes before one that only a variable has switched on, such as GITHUB_TOKEN.
 * @param {Context} ctx
 * @param {Awaited<ReturnType<Context["provider"]["list"]>>["data"]} providers
 * @returns {Promise<string | undefined>}
 */
async function ownModel(ctx, providers) {
  const deliberate = new Set();
  for (const { id, integrationID, activation } of providers) {
    const connection = await ctx.integration.connection.active(integrationID ?? id);
    if (activation === "enabled" || connection?.type === "credential") deliberate.add(id);
  }
  const usable = (await ctx.model.list({})).data.filter(({ providerID, enabled, capabilities }) =>
    enabled && providerID !== "opencode" && capabilities.tools
  );
  return nameOf(usable.find(({ providerID }) => deliberate.has(providerID)) ?? usable[0]);
}

/**
 * Reports whether a session has an active goal, and whether it has an active schedule.
 * @param {Context} ctx
 * @param {{sessionID: string}} call
 * @returns {Promise<{goal: boolean, schedule: boolean}>}
 */
export async function plans(ctx, { sessionID }) {
  const schedules = await ctx.experimental?.automation?.list({ sessionID }) ?? await schedulesByTool(ctx, sessionID);
  return { goal: goals.has(sessionID), schedule: schedules.some(({ status }) => status === "active") };
}

/**
 * Is for OpenCode before 2.3.1, whose plugins can reach schedules only through the model's tool.
 * @param {Context} ctx
 * @param {string} sessionID
 * @returns {Promise<{status: string}[]>}
 */
async function schedulesByTool(ctx, sessionID) {
  /** @type {any} Its context and its result are those of 2.2. */
  const tool = (await ctx.tool.list()).find(({ name }) => name.endsWith("schedule_list"));
  return (await tool?.execute({}, { sessionID }))?.output.schedules ?? [];
}

/**
 * Returns what a session and its subagents have cost.
 * @param {Context} ctx
 * @param {{sessionID: string}} call
 * @returns {Promise<object>}
 */
export async function spending(ctx, { sessionID }) {
  const sessions = [await ctx.session.get({ sessionID })], requests = [];
  let prompted = 0;
  for (const { id } of sessions) {
    sessions.push(...(await ctx.session.list({ parentID: id, limit: 10000 })).data);
    for (const message of await ctx.session.context({ sessionID: id })) {
      const subagent = id !== sessionID, summary = message.type === "compaction", { created } = message.time;
      if (message.type === "user" && !subagent) prompted = created;
      const cost = "cost" in message ? message.cost : undefined;
      const tokens = "tokens" in message ? message.tokens : undefined;
      const model = "model" in message ? nameOf(message.model) : undefined;
      if (tokens || summary) requests.push({ cost, tokens, subagent, created, model, summary });
    }
  }
  return { sessions: sessions.map(({ cost, tokens }) => ({ cost, tokens })), requests, prompted };
}

/**
 * Returns the limits of each model.
 * @param {Context} ctx
 * @returns {Promise<object>}
 */
export async function limits(ctx) {
  const { data: models } = await ctx.model.list({});
  return Object.fromEntries(models.map(({ providerID, id, limit }) => [`${providerID}/${id}`, limit]));
}

/**
 * Returns what was said in a session, or null if a summary hides some of that.
 * @param {Context} ctx
 * @param {{sessionID: string}} call
 * @returns {Promise<object[] | null>}
 */
export async function history(ctx, call) {
  /** @type {any[]} */
  const messages = await ctx.session.context(call);
  if (messages.some(({ type }) => type === "compaction")) return null;
  const isText = (/** @type {{type: string}} */ { type }) => type === "text";
  return messages.map(({ id, type, time, text, content }) => ({ id, type, time, text, content: content?.filter?.(isText) }));
}
