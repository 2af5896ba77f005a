// Ora can only launch JavaScript. This file starts the Go adapter on the same
// stdio and exits with it; no message passes through here. Only if the adapter
// cannot run does it speak to Ora itself, to say why.

const root = import.meta.dirname;

/**
 * Returns the path of the adapter for this platform.
 * @returns {string}
 */
function findAdapter() {
  const host = Deno.build.target;
  const builtFor = Deno.readTextFileSync(`${root}/orax.toml`).match(/^\s*target\s*=\s*["'](.+?)["']/m)?.[1];
  if (builtFor && builtFor !== host) {
    throw new Error(`this package was built for ${builtFor}, and this machine needs the one for ${host}`);
  }
  const suffix = Deno.build.os === "windows" ? ".exe" : "";
  const present = Array.from(Deno.readDirSync(`${root}/assets/bin`), (entry) => entry.name);
  const name = [`ora-opencode-${host}${suffix}`, `ora-opencode${suffix}`].find((name) => present.includes(name));
  if (!name) throw new Error(`this package has no program for ${host}`);
  const adapter = `${root}/assets/bin/${name}`;
  // An interrupted install can leave it empty, and a shell runs that with success.
  if (Deno.statSync(adapter).size === 0) throw new Error(`${adapter} is empty`);
  return adapter;
}

/**
 * Runs the adapter and returns its exit status. Throws if it cannot run at all.
 * @param {string} adapter
 * @returns {Promise<number>}
 */
async function run(adapter) {
  const args = ["serve", "--parent", String(Deno.pid)];
  const { code } = await new Deno.Command(adapter, { args, stdin: "inherit", stdout: "inherit", stderr: "inherit" })
    .spawn().status;
  // A damaged file can start and die at once. One that still tells its version
  // has registered, and then a second registration would be fatal.
  if (code !== 0 && !new Deno.Command(adapter, { args: ["version"] }).outputSync().success) {
    throw new Error(`${adapter} is damaged, or not for this machine (status ${code})`);
  }
  return code;
}

/**
 * Writes one of Ora's frames: a length, a type byte and JSON.
 * @param {object} message
 */
function send(message) {
  const json = new TextEncoder().encode(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const frame = new Uint8Array(5 + json.length);
  new DataView(frame.buffer).setUint32(0, 1 + json.length);
  frame[4] = 1;
  frame.set(json, 5);
  for (let sent = 0; sent < frame.length;) sent += Deno.stdout.writeSync(frame.subarray(sent));
}

/**
 * Reads exactly `length` bytes, or returns null at the end of input.
 * @param {number} length
 * @returns {Uint8Array | null}
 */
function read(length) {
  const bytes = new Uint8Array(length);
  for (let filled = 0; filled < length;) {
    const count = Deno.stdin.readSync(bytes.subarray(filled));
    if (count === null) return null;
    filled += count;
  }
  return bytes;
}

/**
 * Registers, and refuses every call with the code that Ora does not retry.
 * @param {string} message
 */
function refuse(message) {
  console.error(`@ora/plugin-log/v1 ${JSON.stringify({ level: "ERROR", message })}`);
  const methods = ["agent/start", "agent/stop", "agent/list_models"];
  send({ method: "ora/register", params: { methods, emits: ["agent/acp"] } });
  for (let header; (header = read(5));) {
    const payload = read(new DataView(header.buffer).getUint32(0) - 1);
    if (!payload) return;
    const { id, method } = JSON.parse(new TextDecoder().decode(payload));
    if (method === "ora/shutdown") return;
    if (id === undefined || !method) continue;
    send(method === "agent/stop" ? { id, result: {} } : { id, error: { code: -32002, message } });
  }
}

try {
  Deno.exit(await run(findAdapter()));
} catch (error) {
  refuse(`The OpenCode plugin cannot start: ${error instanceof Error ? error.message : error}. Reinstall the plugin.`);
}
