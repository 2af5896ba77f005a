// A plugin for OpenCode 2.x. `opencode acp` keeps the address and password of its
// server to itself, so this gives ora-opencode a small API of its own into that
// server. It only reports and acts; what to do is decided in Go.

import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import process from "node:process";
import { carryOver } from "./carry.js";
import { command, holdPrompt } from "./command.js";
import { confine, keepApart } from "./confine.js";
import { broadcast, follow, state, streams } from "./events.js";
import { pass } from "./gate.js";
import { context, login, offerSkills, servers, sessions } from "./inquiry.js";
import { settle, withhold } from "./provider.js";
import { ready } from "./ready.js";
import { replace, sent, watchRequests } from "./refused.js";
import { answerOnce } from "./reminder.js";
import { defaults, history, limits, plans, spending } from "./session.js";
import { allowSchedules } from "./triggers.js";

/** @typedef {import("@opencode/plugin").Plugin.Context} Context What OpenCode gives a plugin, once for each folder. */

/** The folder that ora-opencode shares with this plugin. */
const channel = join(import.meta.dirname ?? "", "..");
/** @type {{password: string, lasting: boolean, restored: Record<string, string>}} See addPlugin in Go. */
let options;

/** @type {Map<string, Context>} by folder */
const contexts = new Map();
/** @type {Context} Sessions can be looked up through any. */
let latest;
/** @type {Map<string, (allowed: boolean) => void>} by tool call */
const questions = new Map();

/** @type {Record<string, (ctx: Context, body: any) => Promise<unknown>>} */
const actions = {
  "/state": state,
  "/ready": ready,
  "/command": command,
  "/create": async (ctx, { directory, title }) => (await ctx.session.create({ title, location: { directory } })).id,
  "/confine": confine,
  "/history": history,
  "/servers": servers,
  "/login": login,
  "/sessions": sessions,
  "/context": context,
  "/skills": offerSkills,
  "/aside": async (ctx, { sessionID, text: prompt }) => (await ctx.session.generate({ sessionID, prompt })).text,
  "/defaults": defaults,
  "/limits": limits,
  "/plans": async (ctx, session) => {
    const { goal, schedule } = await plans(ctx, session);
    if (schedule && options.lasting) allowSchedules();
    return goal || schedule;
  },
  "/spending": spending,
  "/sent": (_, { sessionID }) => Promise.resolve(sent.get(sessionID)),
  "/replace": replace,
  "/agents": async (ctx) =>
    (await ctx.agent.list()).data.map(({ id, mode, hidden, model, permissions }) => ({ id, mode, hidden, model, permissions })),
  "/failed-plugins": async (ctx) =>
    (await ctx.plugin.list()).data.filter(({ state }) => state.status === "failed")
      .map(({ id, source }) => source.type === "local" ? source.path : source.type === "package" ? source.target : id),
  "/permission": (ctx, reply) => ctx.permission.reply(reply),
  "/interrupt": (ctx, session) => ctx.session.interrupt(session),
  "/wait": (ctx, session) => ctx.session.wait(session),
  "/question": (_, { id, allowed }) => Promise.resolve(questions.get(id)?.(allowed)),
};

/**
 * Returns the context of a folder, or of a session's. OpenCode unloads a folder when it is idle.
 * @param {{sessionID?: string, directory?: string}} place
 * @returns {Promise<Context>}
 */
async function contextOf({ sessionID, directory = "" }) {
  const { location } = sessionID ? await latest.session.get({ sessionID }) : { location: { directory } };
  if (!contexts.has(location.directory)) await latest.agent.list({ location });
  return contexts.get(location.directory) ?? latest;
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 * @returns {Promise<void>}
 */
async function serve(request, response) {
  if (request.url === "/event") {
    streams.add(response);
    response.on("close", () => streams.delete(response));
    response.write(`data: {"type":"server.connected"}\n\n`);
    return;
  }
  try {
    let text = "";
    for await (const piece of request.setEncoding("utf8")) text += piece;
    const body = JSON.parse(text || "{}");
    const ctx = body.sessionID || body.directory ? await contextOf(body) : latest;
    response.end(JSON.stringify(await actions[request.url ?? ""](ctx, body) ?? null));
  } catch (error) {
    response.writeHead(500).end(String(/** @type {Error} */ (error)?.message || error));
  }
}

/**
 * Starts the API, unless the password is gone: then this is an OpenCode that one of
 * the model's commands has started. The password is in a file, which is deleted here,
 * because those commands inherit the environment.
 * @returns {Promise<boolean>}
 */
async function listen() {
  try {
    options = JSON.parse(readFileSync(join(channel, "options.json"), "utf8"));
    rmSync(join(channel, "options.json"));
  } catch {
    return false;
  }
  const authorization = `Basic ${btoa(`opencode:${options.password}`)}`;
  const server = createServer((request, response) => {
    if (request.headers.authorization === authorization) serve(request, response);
    else response.writeHead(401).end();
  });
  await new Promise((listening) => server.unref().listen(0, "127.0.0.1", () => listening(null)));
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  writeFileSync(join(channel, "address.new"), `127.0.0.1:${port}`);
  renameSync(join(channel, "address.new"), join(channel, "address"));
  return true;
}

/**
 * Keeps the model from asking a question that nobody would be shown.
 * @param {{tool: string, sessionID: string, id: string}} call
 * @returns {Promise<void>}
 */
async function checkQuestion({ tool, sessionID, id }) {
  if (tool !== "question" || streams.size === 0) return;
  const allowed = await new Promise((decide) => {
    questions.set(id, decide);
    setTimeout(decide, 5000, true); // The stream may be lost meanwhile.
    broadcast({ type: "question.asked", data: { sessionID, id } });
  });
  questions.delete(id);
  if (!allowed) throw new Error("The user cannot be asked now. Make reasonable assumptions and state them.");
}

/**
 * @param {Context} ctx
 * @returns {Promise<void>}
 */
async function standAtGate(ctx) {
  const dir = ctx.location.directory;
  const parentOf = async (/** @type {string} */ sessionID) => (await ctx.session.get({ sessionID })).parentID;
  await ctx.tool.hook("execute.before", ({ sessionID, id, tool, input }) => pass(sessionID, parentOf, { dir, id, tool, input }));
  await ctx.tool.hook("execute.after", async ({ sessionID, id, tool, status }) => {
    if (status === "completed") await pass(sessionID, parentOf, { dir, id, tool, done: true });
  });
  await ctx.session.hook("http.request", async (call) => {
    const { sessionID: session, request, kind } = call;
    if (kind === "title") return;
    const body = await withhold({ session, parentOf, origin: new URL(request.url).origin }, () => request.clone().text());
    if (body) call.request = withBody(request, body);
  });
  await ctx.session.hook("http.response", async (call) => {
    const { sessionID: session, request, kind } = call;
    if (kind === "title") return;
    const post = (/** @type {string} */ body) => fetch(withBody(request, body));
    const asker = { session, parentOf, summary: kind === "compaction" };
    call.response = await settle(asker, call.response, () => request.clone().text(), post);
  });
}

/**
 * @param {Request} request
 * @param {string} body
 * @returns {Request}
 */
function withBody(request, body) {
  const changed = new Request(request, { body });
  changed.headers.delete("content-length");
  return changed;
}

/** @type {Promise<boolean> | undefined} */
let listening;

// OpenCode imports these files anew for each folder. The first copy serves them all.
export default /** @type {any} */ (globalThis)[Symbol.for("ora-opencode")] ??= {
  id: "ora-opencode",
  /**
   * @param {Context} ctx
   * @returns {Promise<(() => void) | undefined>} what OpenCode calls when it unloads the folder
   */
  async setup(ctx) {
    if (!await (listening ??= listen())) return;
    contexts.set(ctx.location.directory, latest = ctx);
    await ctx.session.hook("prompt", holdPrompt);
    await ctx.session.hook("context", answerOnce);
    for (const kind of /** @type {const} */ (["context", "compaction", "generate"])) await ctx.session.hook(kind, keepApart);
    await watchRequests(ctx);
    await carryOver(ctx, channel);
    await ctx.shell.hook("create.before", ({ env }) => {
      for (const [name, value] of Object.entries(options.restored)) env[name] = value || undefined;
    });
    await ctx.tool.hook("execute.before", ({ tool }) => {
      // OpenCode looks for the lease as it stores a schedule, and then not for half a minute.
      if (options.lasting && /(schedule|automation)_create$/.test(tool)) allowSchedules();
    });
    await ctx.tool.hook("execute.before", checkQuestion);
    await standAtGate(ctx);
    await ctx.session.hook("model.request", ({ sessionID, model, kind }) => {
      // The timer lets the events of the step before go first.
      if (kind === "primary") setTimeout(broadcast, 0, { type: "model.request", data: { sessionID, model } });
    });
    follow(contexts);
    return () => {
      if (contexts.get(ctx.location.directory) === ctx) contexts.delete(ctx.location.directory);
      // OpenCode also unloads its folders as it ends, which is no news. It does not wait for this timer.
      if (!contexts.has(ctx.location.directory)) setTimeout(broadcast, 500, { type: "location.unloaded", data: {} }).unref();
      follow(contexts);
    };
  },
};
