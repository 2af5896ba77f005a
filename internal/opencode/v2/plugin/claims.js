// Keeps the user's own OpenCode from taking up our turns.
//
// OpenCode (2.2.5) marks a running turn or background subagent in its database. The
// next start of the user's service resumes all that is marked, and runs its tools with
// nobody watching. A mark stays after a kill, which on Windows is every stop, and after
// a refused permission; and a turn that still runs here would be run a second time.
//
// No API or setting leaves the marks out, so this has to name OpenCode's private tables.
// It stores nothing: the triggers are temporary, and hold for this process's connection
// only. If the tables change, a trigger is not made, and OpenCode works as it always does.

import process from "node:process";

/** Each is a table, the write that makes a mark in it, and how to know the mark. */
const marks = [
  ["session_v2", "UPDATE OF time_suspended", "NEW.time_suspended IS NOT NULL"],
  ["job", "INSERT", "NEW.kind = 'subagent'"],
];

/**
 * Waits for the next query about sessions, which is how it finds OpenCode's connection.
 * @returns {void}
 */
export function preventClaims() {
  const connection = /** @type {any} */ (process.getBuiltinModule?.("bun:sqlite"))?.Database?.prototype;
  const query = connection?.query;
  if (!query) return;
  let done = false;
  connection.query = function (/** @type {string} */ sql, /** @type {unknown[]} */ ...rest) {
    // A transaction that is rolled back would take the triggers with it.
    if (!done && !this.inTransaction && String(sql).includes('"session_v2"')) {
      done = true;
      addTriggers(this);
    }
    return query.call(this, sql, ...rest);
  };
}

/**
 * @param {{run: (sql: string) => unknown}} database
 * @returns {void}
 */
function addTriggers(database) {
  for (const [table, write, marked] of marks) {
    try {
      // SQLite would notice a missing column only when the trigger fires, and fail OpenCode's write.
      database.run(`SELECT 1 FROM main.${table} AS NEW WHERE ${marked} LIMIT 0`);
      database.run(`CREATE TEMP TRIGGER unmarked_${table} BEFORE ${write} ON main.${table} WHEN ${marked} BEGIN SELECT RAISE(IGNORE); END`);
    } catch {
      // This version marks its work in another way.
    }
  }
}
