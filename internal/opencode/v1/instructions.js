// A plugin for OpenCode 1.x that keeps all instruction files from the model.

/**
 * Cuts the system prompt at the first of them. That also drops the notes on skills and MCP
 * servers which follow them, and a model that only reads has no use for those.
 * @param {unknown} _request
 * @param {{system: string[]}} prompt
 * @returns {Promise<void>}
 */
function cutInstructions(_request, { system }) {
  system.forEach((text, i) => system[i] = text.split("Instructions from: ")[0]);
  return Promise.resolve();
}

export default () => Promise.resolve({ "experimental.chat.system.transform": cutInstructions });
