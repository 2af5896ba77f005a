package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

const (
	longChat     = 2000 // turns
	manySessions = 10_000
)

// commands finds the slowest of the commands that ask no model, in a new chat and in a long one among many sessions.
func (b *bench) commands() (results []result) {
	model := must(mockmodel.Start())
	defer model.Close()
	for _, generation := range []string{"1.x", "2.x"} {
		box := b.realSandbox(generation, model)
		check(box.Write("a.txt", "a\n"))
		plugin := b.plugin(box).initialize()
		other := plugin.newSession(box.Workspace)
		plugin.prompt(other, mockmodel.Script(mockmodel.Text("some words")))
		chat := plugin.newSession(box.Workspace)
		plugin.prompt(chat, mockmodel.Script(mockmodel.Text("some words")))
		results = append(results, b.slowestCommand("Slowest command in a new chat, "+generation, plugin, chat, other))
		b.closePeers()

		chat = b.crowd(box, other)
		plugin = b.plugin(box).initialize()
		plugin.call("session/resume", schema.InDir(box.Workspace, chat))
		results = append(results, b.slowestCommand("The same after 2,000 turns, among 10,000 sessions, "+generation,
			plugin, chat, other))
		b.closePeers()
		results = append(results, b.slowestOutside("The slowest there in a terminal or Claude Code, "+generation, box))
	}
	return results
}

func (b *bench) slowestCommand(what string, plugin *peer, chat, other string) result {
	commands := []string{
		"/help", "/udno", "!true", "/mcp", "/sessions", "/sessions mock title", "/resume " + other, "/export",
		"/context", "/cost", "/agent", "/plan", "/build", "/permissions", "/login", "/delegations", "/opencode:status",
		`/annotate "some words" why`,
	}
	times := map[string]time.Duration{}
	for _, command := range commands {
		times[command] = typical(b.rounds, func() { plugin.prompt(chat, command) })
	}
	return slowestOf(what, times)
}

// slowestOutside times the commands that need neither a model nor a start of OpenCode.
func (b *bench) slowestOutside(what string, box *sandbox.Sandbox) result {
	check(box.Write("a.txt", mockmodel.Script(mockmodel.Text(`{"summary":"Fine.","findings":[]}`))+"\n"))
	box.Env = box.Env.With(claudecode.SessionVariable, "conversation")
	b.inTerminal(box, "review") // So that there is a job to show.
	b.inTerminal(box, "models")
	times := map[string]time.Duration{}
	for _, command := range []string{"help", "version", "models", "status", "result", "delegations", "cancel --all"} {
		times[command] = typical(b.rounds, func() { b.inTerminal(box, strings.Fields(command)...) })
	}
	for _, command := range []string{"status", "result"} {
		typed := `{"hook_event_name":"UserPromptExpansion","session_id":"conversation","command_name":"opencode:%s"}`
		times["/opencode:"+command] = typical(b.rounds, func() {
			b.withInput(box, fmt.Sprintf(typed, command), "claude-code", "hook")
			b.inTerminal(box, "claude-code", "run", command)
		})
	}
	return slowestOf(what, times)
}

func slowestOf(what string, times map[string]time.Duration) result {
	commands := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Compare(times[b], times[a]) })
	var slowest []string
	for _, command := range commands[:6] {
		slowest = append(slowest, fmt.Sprint(strings.Fields(command)[0], " ", short(times[command])))
	}
	return result{
		what:   what,
		value:  times[commands[0]].Seconds() * 1000,
		unit:   " ms",
		target: 200,
		detail: strings.Join(slowest, ", "),
	}
}

// crowd copies the row of a session many times over, and returns the id of a long chat.
func (b *bench) crowd(box *sandbox.Sandbox, original string) string {
	cliPath := func() string { return box.Env.Get("ORA_OPENCODE_BIN") }
	launcher := generations.NewLauncher(box.Env, proctree.Local{}, cliPath, slog.New(slog.DiscardHandler))
	env := launcher.DatabaseEnv(must(launcher.Find(b.ctx)))
	table := "session"
	if must(db.ReadTables(env)).OfV2() {
		table = "session_v2"
	}
	database := must(sql.Open("sqlite", db.Path(env)))
	must(database.Exec(fmt.Sprintf(`
		CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			SELECT s.* FROM %s s, n WHERE s.id = '%s';
		UPDATE copies SET id = id || rowid, time_updated = time_updated - rowid;
		INSERT INTO %[2]s SELECT * FROM copies`, manySessions, table, original)))
	check(database.Close())

	long := opencode.Conversation{Dir: box.Workspace, Title: "A long chat", Model: sandbox.DefaultModel}
	for i := range longChat {
		long.Messages = append(long.Messages, opencode.PastMessage{Text: fmt.Sprint("What is step ", i, "?")},
			opencode.PastMessage{
				Model: sandbox.DefaultModel,
				Text:  strings.Repeat("Here are some words about it. ", 15),
			})
	}
	return must(session.Import(b.ctx, launcher, long))
}
