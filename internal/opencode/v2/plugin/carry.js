// Applies the settings of OpenCode 1.x that this one does not read. ora-opencode has found them,
// and left them in a file for each folder.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** @typedef {import("./index.js").Context} Context */
/**
 * @typedef {object} Carried
 * @property {string[] | null} [instructions]
 * @property {Record<string, {whitelist: string[] | null, blacklist: string[] | null}>} [offers] by provider
 * @property {string[] | null} [switchedOff] MCP servers
 */

/**
 * @param {string} path
 * @returns {string} empty if the file is gone
 */
function read(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/**
 * @param {Context} ctx
 * @param {string} channel the folder with those files
 * @returns {Promise<void>}
 */
export async function carryOver(ctx, channel) {
  const name = createHash("sha256").update(resolve(ctx.location.directory)).digest("hex");
  /** @returns {Carried} */
  const carried = () => JSON.parse(read(join(channel, `${name}.json`)) || "{}");

  await ctx.session.hook("context", ({ system }) => {
    for (const path of carried().instructions ?? []) {
      const text = read(path).trim();
      // A later OpenCode has read the file itself.
      if (text && !system.some((part) => part.text.includes(text))) {
        system.push({ type: "text", text: `Instructions from: ${path}\n${text}` });
      }
    }
  });

  const { offers = {}, switchedOff } = carried();
  const limited = Object.entries(offers).filter(([, { whitelist, blacklist }]) => whitelist || blacklist);
  if (limited.length) {
    await ctx.model.transform((models) => {
      for (const [provider, { whitelist, blacklist }] of limited) {
        for (const { id } of models.list(provider)) {
          if (whitelist?.includes(id) === false || blacklist?.includes(id)) {
            models.update(provider, id, (model) => model.enabled = false);
          }
        }
      }
    });
  }
  if (switchedOff?.length) {
    await ctx.mcp.transform((servers) => {
      for (const server of switchedOff) servers.update(server, (config) => config.disabled = true);
    });
  }
}
