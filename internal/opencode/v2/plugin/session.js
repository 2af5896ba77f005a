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
 * Returns what decides the model of a session that is given none.
 * @param {Context} ctx
 * @param {{sessionID: string, agent: string}} call with no agent for the default one, which is listed first
 * @returns {Promise<object>}
 */
export async function defaults(ctx, { sessionID, agent }) {
  const [session, { data: agents }, { data: fallback }] = await Promise.all([ctx.session.get({ sessionID }), ctx.agent.list(), ctx.model.default()]);
  const { id, model } = agents.find((/** @type {any} */ a) => agent ? a.id === agent : a.mode !== "subagent" && !a.hidden) ?? {};
  return {
    agent: id,
    model: model && `${model.providerID}/${model.id}`,
    variant: model?.variant,
    fallback: fallback && `${fallback.providerID}/${fallback.id}`,
    undecided: !session.model,
  };
}

/**
 * Reports whether a session has an active goal or schedule.
 * @param {Context} ctx
 * @param {{sessionID: string}} call
 * @returns {Promise<boolean>}
 */
export async function plans(ctx, { sessionID }) {
  if (goals.has(sessionID)) return true;
  // Plugins can reach schedules only through the model's tool.
  const tool = (await ctx.tool.list()).find((/** @type {{name: string}} */ { name }) => name.endsWith("schedule_list"));
  const listed = await tool?.execute({}, { sessionID });
  return listed?.output.schedules.some((/** @type {{status: string}} */ { status }) => status === "active") ?? false;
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
    for (const { type, time, model, cost, tokens } of await ctx.session.context({ sessionID: id })) {
      const subagent = id !== sessionID;
      if (type === "user" && !subagent) prompted = time.created;
      if (!tokens && type !== "compaction") continue;
      requests.push({ cost, tokens, subagent, created: time.created, model: model && `${model.providerID}/${model.id}`, summary: type === "compaction" });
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
  return Object.fromEntries(models.map((/** @type {any} */ { providerID, id, limit }) => [`${providerID}/${id}`, limit]));
}
