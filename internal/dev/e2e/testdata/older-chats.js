// Gives a database of OpenCode 1.x, which has one chat, older copies of that chat.
// The arguments are its path, their number, and SQL to run after that.

import { DatabaseSync } from "node:sqlite";

const [path, count, sql] = Deno.args;
const database = new DatabaseSync(path);
const tables = ["session", "message", "part"].map((name) => ({ name, rows: database.prepare(`SELECT * FROM ${name}`).all() }));
database.exec("BEGIN");
for (let age = 1; age <= Number(count); age++) {
  for (const { name, rows } of tables) {
    for (const row of rows) {
      const copy = { ...row, time_created: Number(row.time_created) - age * 1000, time_updated: Number(row.time_updated) - age * 1000 };
      for (const key of ["id", "session_id", "message_id"].filter((key) => key in row)) {
        // The ids of older sessions sort higher.
        Object.assign(copy, { [key]: String(row[key]).replace("_", `_z${String(age).padStart(5, "0")}`) });
      }
      const columns = Object.keys(copy);
      database.prepare(`INSERT INTO ${name} (${columns}) VALUES (${columns.map(() => "?")})`).run(...Object.values(copy));
    }
  }
}
database.exec(`${sql}; COMMIT`);
database.close();
