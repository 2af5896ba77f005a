// Keeps pieces of a conversation from the model. What stands in for them is kept in the
// session's metadata, and the stored messages stay as they are.

/** @typedef {import("./index.js").Context} Context */
/** @typedef {{id: string, media?: string, text?: string, tool: boolean, fresh: boolean}} Piece */

const key = "ora-opencode.replaced";

/** @type {Map<string, Piece[]>} the attachments and fresh texts of each session's latest request */
export const sent = new Map();

/**
 * @param {Context} ctx
 * @returns {Promise<void>}
 */
export async function watchRequests(ctx) {
  for (const kind of /** @type {const} */ (["context", "compaction", "generate"])) {
    await ctx.session.hook(kind, async (request) => {
      sent.set(request.sessionID, await withhold(ctx, request));
    });
  }
}

/**
 * Puts the stand-ins into a request, and describes what is then in it.
 * @param {Context} ctx
 * @param {{sessionID: string, messages: any[]}} request
 * @returns {Promise<Piece[]>}
 */
async function withhold(ctx, { sessionID, messages }) {
  const replaced = standInsOf(await ctx.session.get({ sessionID }));
  const replied = messages.findLastIndex(({ role }) => role === "assistant");
  /** @type {Piece[]} */
  const pieces = [];
  messages.forEach((message, at) => {
    const tool = message.role === "tool", fresh = at > replied;
    if (!tool && !(message.role === "user" && message.id)) return;
    const content = message.content.map((/** @type {any} */ part, /** @type {number} */ index) => {
      // Some providers number their tool calls anew in each reply.
      const id = tool ? `${messages.findLast((m, i) => i < at && m.role === "assistant")?.id}/${part.id}` : `${message.id}/${index}`;
      const text = replaced[id];
      if (text) part = tool ? { ...part, result: { type: "text", value: text } } : { type: "text", text };
      const file = part.result?.type === "content" ? part.result.value.find((/** @type {any} */ p) => p.type === "file") : undefined;
      const media = part.media?.mediaType ?? file?.mime;
      if (media || fresh) pieces.push({ id, media, tool, fresh, text: text ?? (media ? "" : part.text ?? "result") });
      return part;
    });
    if (content.some((/** @type {any} */ part, /** @type {number} */ index) => part !== message.content[index])) messages[at] = { ...message, content };
  });
  return pieces;
}

/**
 * @param {Context} ctx
 * @param {{sessionID: string, pieces: Piece[]}} call
 * @returns {Promise<void>}
 */
export async function replace(ctx, { sessionID, pieces }) {
  const { metadata } = await ctx.session.get({ sessionID });
  const replaced = { ...standInsOf({ metadata }), ...Object.fromEntries(pieces.map(({ id, text }) => [id, text ?? ""])) };
  await ctx.session.update({ sessionID, metadata: { ...metadata, [key]: replaced } });
}

/**
 * @param {{metadata?: Record<string, unknown>}} session
 * @returns {Record<string, string>} by the id of the piece that each stands in for
 */
function standInsOf({ metadata }) {
  return /** @type {Record<string, string>} */ (metadata?.[key] ?? {});
}
