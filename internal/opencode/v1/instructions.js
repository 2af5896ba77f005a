// A plugin for OpenCode 1.x that keeps all instruction files from the model.

/**
 * They come last in the system prompt, apart from the lists of skills and MCP servers.
 * @param {unknown} _request
 * @param {{system: string[]}} prompt
 * @returns {Promise<void>}
 */
function cutInstructions(_request, { system }) {
  system.forEach((text, i) => system[i] = text.split("Instructions from: ")[0]);
  return Promise.resolve();
}

export default () => Promise.resolve({ "experimental.chat.system.transform": cutInstructions });
