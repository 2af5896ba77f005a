// Keeps our OpenCode and the user's own from taking up each other's work. The runtime loads this
// file before OpenCode's own code, since schedules begin to fire before any plugin is loaded.
//
// OpenCode (2.2.5) marks a running turn or background subagent in its database. The
// next start of the user's service resumes all that is marked, and runs its tools with
// nobody watching. A mark stays after a kill, which on Windows is every stop, and after
// a refused permission; and a turn that still runs here would be run a second time.
//
// And any server may take the lease on the database's schedules, and then fires all that are due,
// in any project. With schedules switched off in its config, it puts them off for an hour instead.
//
// No API or setting prevents either, so this has to name OpenCode's private tables.
// It stores nothing: the triggers are temporary, and hold for this process's connection
// only. If the tables change, a trigger is not made, and OpenCode works as it always does.
import process from "node:process";

/** @typedef {{run: (sql: string) => unknown, inTransaction: boolean}} Connection */

/** Each is a table, the write to ignore there, and how to know it. */
const ignored = [
  ["session_v2", "UPDATE OF time_suspended", "NEW.time_suspended IS NOT NULL"],
  ["job", "INSERT", "NEW.kind = 'subagent'"],
  ["kv", "INSERT", "NEW.key IN ('schedule:leader', 'automation:leader')"], // The second is from 2.3.1.
];

/** @type {{connection?: Connection}} Our plugin imports this file again, and must find the same state. */
const shared = /** @type {any} */ (globalThis)[Symbol.for("ora-opencode.triggers")] ??= watchQueries();

/**
 * Waits for the first query about those tables, which is how it finds OpenCode's connection.
 * @returns {{connection?: Connection}}
 */
function watchQueries() {
  // A command's own Bun must not load this file. `opencode acp` still passes it on to its server.
  if (process.argv.includes("serve")) delete process.env.BUN_INSPECT_PRELOAD;
  /** @type {{connection?: Connection}} */
  const found = {};
  const prototype = /** @type {any} */ (process.getBuiltinModule?.("bun:sqlite"))?.Database?.prototype;
  const query = prototype?.query;
  if (!query) return found;
  prototype.query = function (/** @type {string} */ sql, /** @type {unknown[]} */ ...rest) {
    // A transaction that is rolled back would take the triggers with it.
    if (!found.connection && !this.inTransaction && /"(session_v2|kv)"/.test(String(sql))) {
      found.connection = this;
      addTriggers(this);
    }
    return query.call(this, sql, ...rest);
  };
  return found;
}

/**
 * @param {Connection} database
 * @returns {void}
 */
function addTriggers(database) {
  for (const [table, write, condition] of ignored) {
    try {
      // SQLite would notice a missing column only when the trigger fires, and fail OpenCode's write.
      database.run(`SELECT 1 FROM main.${table} AS NEW WHERE ${condition} LIMIT 0`);
      database.run(`CREATE TEMP TRIGGER ignore_${table} BEFORE ${write} ON main.${table} WHEN ${condition}
        BEGIN SELECT RAISE(IGNORE); END`);
    } catch {
      // This version keeps track of its work in another way.
    }
  }
}

/**
 * Lets this process fire schedules, because one of its own chats has one.
 * @returns {void}
 */
export function allowSchedules() {
  shared.connection?.run("DROP TRIGGER IF EXISTS temp.ignore_kv");
}
