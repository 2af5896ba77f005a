// Package gate stands before every tool call of a chat and of its subagents. It says whether the call
// may go on, must be asked about or is refused, and has the journal keep what it is about to change.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// Config says whose calls a gate lets through.
type Config struct {
	// Off is for an agent that has no tool which writes.
	Off bool
	// Chat and Job are set for a job that a chat has begun, and can undo.
	Chat string
	Job  journal.Job
	// Guard, if set, may refuse the edit of a file. It gets the path without links.
	Guard func(path string) error
}

// Gate is one chat's, for as long as a process has its session. Its methods wait, and are safe for concurrent use.
type Gate struct {
	config   Config
	process  *opencode.Process
	home     string
	tree     func() *checkpoint.Tree
	recorder func() *journal.Recorder
	// isUsed is set once a call has been recorded. Until then, no card need wait for its changes.
	isUsed atomic.Bool
}

// New returns the gate of a session. With showsCards, it keeps each call's changes for [Gate.Changes].
// It touches no file.
func New(process *opencode.Process, s opencode.Session, config Config, showsCards bool) *Gate {
	launcher := process.Launcher
	g := &Gate{config: config, process: process, home: launcher.Env.Home()}
	g.tree = sync.OnceValue(func() *checkpoint.Tree { return launcher.Checkpoints.Tree(s.Dir) })
	g.recorder = sync.OnceValue(func() *journal.Recorder {
		return journal.Open(launcher.StateDir, cmp.Or(config.Chat, s.ID)).Recorder(g.tree(), config.Job, showsCards)
	})
	return g
}

// Warm takes the tree's first checkpoint, which reads every file, so that no command has to wait for that.
func (g *Gate) Warm(ctx context.Context) { g.tree().Warm(ctx) }

// Record keeps what a call may change, or once it is done what it has changed. After an error the
// call may still run, but cannot be undone.
func (g *Gate) Record(ctx context.Context, call opencode.ToolCall) error {
	kind := live.KindOf(call.Tool)
	if kind != schema.KindEdit && kind != schema.KindSubagent && !live.MayChangeAnyFile(call.Tool) {
		return nil
	}
	g.isUsed.Store(true)
	action := journal.Action{Key: key(call.Lineage[0], call.ID, call.Tool)}
	switch input := rawjson.Value(call.Input); {
	case call.Done:
		g.recorder().End(ctx, action.Key)
		return nil
	case kind == schema.KindEdit:
		for _, target := range live.Targets(input, call.Dir, g.home) {
			action.Targets = append(action.Targets, target.Path)
		}
	case kind == schema.KindSubagent || g.onlyReads(ctx, call): // It only shows that the turn has a record.
	default:
		command := live.CommandIn(input, call.Dir)
		action.Command = command.Text
		action.Dir = workspace.Resolve(command.Dir)
		action.Detached = command.IsDetached
	}
	return g.recorder().Begin(ctx, action)
}

// Resume is for a call that the user has just allowed. It returns the reason, for the model, if it must
// not run after all.
func (g *Gate) Resume(ctx context.Context, session, call string) error {
	if changed := g.recorder().Resume(ctx, session+" "+call+" "); changed != "" {
		return fmt.Errorf("%s has changed while this edit waited, so it was not made: read the file again", changed)
	}
	return nil
}

// key leaves out the name of a tool whose kind is known, since OpenCode may put another name in
// place of the model's. Other tools may call one another under one id.
func key(session, id, tool string) string {
	if kind := live.KindOf(tool); kind != schema.KindOther {
		tool = kind
	}
	return session + " " + id + " " + tool
}

// HasChanges reports whether [Gate.Changes] is to be called for a call.
func (g *Gate) HasChanges(call *event.Call) bool {
	return g.isUsed.Load() && call.Change.Ended() && (call.Kind == schema.KindEdit || call.MayWrite)
}

// Changes takes the news that a call has ended, and returns the files for its card.
func (g *Gate) Changes(ctx context.Context, call *event.Call) (files []view.FileChange) {
	recorder := g.recorder()
	key := key(call.Agent.Session, call.ProviderID, call.Tool)
	if call.Change.Status == schema.StatusFailed {
		if recorder.Abandon(ctx, key); call.Kind == schema.KindEdit {
			return nil
		}
	}
	for _, c := range recorder.Show(key) {
		// A command's work on files that git ignores is mostly caches and logs.
		if call.Kind == schema.KindEdit || c.IsKept() {
			files = append(files, view.FileChange{Change: c, Read: recorder.Content})
		}
	}
	return files
}

// EndTurn ends the calls that are left, as after a crash, and returns once all are stored.
func (g *Gate) EndTurn(ctx context.Context) { g.recorder().Settle(ctx) }

// BeginTurn forgets the cards of the turn before.
func (g *Gate) BeginTurn() { g.recorder().ForgetCards() }
