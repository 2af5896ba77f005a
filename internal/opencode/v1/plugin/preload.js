// OpenCode (1.14 to 1.19.5) installs its library for plugins from npm into every config folder. Once it has
// any plugin, it opens no session until that is done: for seconds in each new worktree, and for
// minutes on a bad network. Our plugin does not need the library.
//
// It passes over a folder that it may not write to. So the runtime loads this file before OpenCode's
// own code, and says that of each config folder that has no script of the user's. If OpenCode comes to
// ask in another way, it only waits again.
import process from "node:process";

delete process.env.BUN_INSPECT_PRELOAD; // A command's own Bun must not load this file.

const fs = process.getBuiltinModule("node:fs");
const path = process.getBuiltinModule("node:path");

/**
 * @param {string} folder
 * @returns {boolean}
 */
function isConfigWithoutScripts(folder) {
  if (!/^\.?opencode$/.test(path.basename(folder)) && folder !== process.env.OPENCODE_CONFIG_DIR) return false;
  try {
    if (fs.readdirSync(folder).some((name) => name === "package.json" || name === "node_modules")) return false;
    const names = fs.readdirSync(folder, { recursive: true, encoding: "utf8" });
    return !names.some((name) => /\.[cm]?[jt]sx?$|^(plugin|tool)s?$/.test(name) && !/^skills?[\\/]/.test(name));
  } catch {
    return false;
  }
}

const access = fs.access;
Object.assign(fs, {
  access: (/** @type {any} */ file, /** @type {any} */ mode, /** @type {any} */ done) =>
    mode === fs.constants.W_OK && isConfigWithoutScripts(String(file))
      ? done(Object.assign(new Error("nothing is to be installed here"), { code: "EACCES" }))
      : access(file, mode, done),
});
