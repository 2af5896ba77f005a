package v1

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps from
// the model.
const unreadGuard = `{"type":"text","text":"` + prompt.WordGuard + `","annotations":{"audience":["user"]}}`

func (*driver) Initialize(request acp.Message) acp.Message { return request }

func (d *driver) Features(child *relay.Child) []relay.Feature {
	w := newWatcher(child, d)
	return slices.Concat([]relay.Feature{
		{SkillsChanged: func() { child.Retire("the skills changed") }},
		{Request: func(r *relay.Request) { retireIfSpoiled(r, child) }},
		{Request: func(r *relay.Request) { d.requireModel(r, child) }},
		{Request: guardSlash, Output: skipClientWrite},
	}, w.Features(), []relay.Feature{
		dropDeadAsks(),
		{Request: w.beginTurn, Output: w.awaitTask},
		opencode.MendRefusals(d),
		{Request: w.findSummaries, Output: w.hideSummary},
		{Request: w.endTruly},
		{Request: w.runCommand, Output: w.allowGranted},
	})
}

// skipClientWrite answers for a client that cannot write files. V1 (1.19.5) asks it to all
// the same, before it writes the file itself, and prints a page of source when it is refused.
func skipClientWrite(o *relay.Output) {
	if conn := o.Session.Conn; o.Method() == "fs/write_text_file" && !conn.Declares("fs", "writeTextFile") {
		o.Drop()
		answer := o.Reply(struct{}{})
		conn.Loop.Then(func() { conn.Receive(answer) })
	}
}

// retireIfSpoiled replaces a process that has failed to load a workspace, or whose key was refused.
// V1 (1.19.5) reads both only once.
func retireIfSpoiled(r *relay.Request, child *relay.Child) {
	r.OnAnswer(func(answer *relay.Output) {
		switch refusal, refused := errors.AsType[*acp.Error](answer.Err()); {
		case !refused:
		case r.Opens() && failedWorkspace(refusal):
			child.Retire("it would not notice a mended config")
		case r.IsPrompt() && present.IsBadLogin(refusal):
			child.Retire("it would not notice a login")
		}
	})
}

// requireModel says what is missing. Without any provider, V1 (1.19.5) opens a session with a
// model of this name, and fails its prompts with "service failure".
func (d *driver) requireModel(r *relay.Request, child *relay.Child) {
	if r.IsPrompt() && r.Session.Option(schema.CategoryModel).Current == "unknown/unknown" {
		r.Refuse(present.NoModel(d.launcher.LoginLine()))
		child.Retire("it would not notice a login")
	}
}

// guardSlash keeps V1 from dropping a prompt that begins with a slash and is no
// command, such as one that begins with a file's path.
func guardSlash(r *relay.Request) {
	slash, ok := prompt.Slashed(r)
	if !ok {
		return
	}
	slash.Resolve(func(listed bool) {
		if !listed {
			r.Message = slash.Behind(json.RawMessage(unreadGuard))
		} else if !slash.Last {
			// V1 joins blocks with nothing between them, which would lengthen the name.
			r.Message = slash.WithText(slash.Text + "\n")
		}
	})
}
