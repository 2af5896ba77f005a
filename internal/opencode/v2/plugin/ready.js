// OpenCode (2.2.5) takes in new MCP tools and changed Skills in the background, and a
// prompt that comes first goes without them.

import { glob, readFile } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";

/** @typedef {import("./index.js").Context} Context */
/** @typedef {Awaited<ReturnType<Context["tool"]["list"]>>} Tools */

/**
 * Returns once OpenCode has them. The limits are for what it never will have: the
 * tools of a server that offers none, or a Skill that it cannot read.
 * @param {Context} ctx
 * @param {{servers?: string[], required?: string, skills?: boolean}} awaited Required is a server that may still be connecting.
 * @returns {Promise<void>}
 */
export async function ready(ctx, { servers, required, skills }) {
  await Promise.all([
    servers && until(2000, () => hasTools(ctx, servers)),
    required && until(20000, async () => offers(await ctx.tool.list(), required)),
    skills && until(10000, () => hasSkills(ctx)),
  ]);
}

/**
 * @param {number} limit in milliseconds
 * @param {() => Promise<boolean>} holds
 * @returns {Promise<void>}
 */
async function until(limit, holds) {
  const deadline = Date.now() + limit;
  while (!await holds() && Date.now() < deadline) await new Promise((later) => setTimeout(later, 25));
}

/**
 * @param {Context} ctx
 * @param {string[]} names
 * @returns {Promise<boolean>}
 */
async function hasTools(ctx, names) {
  const [{ data: servers }, tools] = await Promise.all([ctx.mcp.list(), ctx.tool.list()]);
  return servers.every(({ name, status }) => !names.includes(name) || status.status !== "connected" || offers(tools, name));
}

/**
 * @param {Tools} tools
 * @param {string} server
 * @returns {boolean}
 */
function offers(tools, server) {
  return tools.some((tool) => tool.options?.namespace === server.replace(/[^\w-]/g, "_"));
}

/**
 * Reports whether OpenCode's Skills agree with the folder that Ora writes.
 * @param {Context} ctx
 * @returns {Promise<boolean>}
 */
async function hasSkills(ctx) {
  const folder = join(ctx.location.directory, ".opencode", "skills");
  /** @type {{path: string, description?: string, content: string}[]} */
  const known = (await ctx.skill.list()).data.filter((/** @type {{path: string}} */ { path }) =>
    path.includes(`${sep}.opencode${sep}skills${sep}`) && path.includes(basename(ctx.location.directory))
  );
  const files = await Array.fromAsync(glob("*/SKILL.md", { cwd: folder })).catch(() => []);
  for (const file of files) {
    const skill = known.find(({ path }) => basename(dirname(path)) === dirname(file));
    const text = await readFile(join(folder, file), "utf8").catch(() => "");
    if (!skill || !text.trimEnd().endsWith(skill.content.trim())) return false;
  }
  return known.length <= files.length;
}
