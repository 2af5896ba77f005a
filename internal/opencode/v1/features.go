package v1

import (
	"encoding/json"
	"errors"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps from
// the model.
const unreadGuard = `{"type":"text","text":"` + opencode.WordGuard + `","annotations":{"audience":["user"]}}`

func (*driver) Initialize(request acp.Message) acp.Message { return request }

func (d *driver) Features(child *relay.Child) []relay.Feature {
	w := newWatcher(child, d.server)
	return []relay.Feature{
		{SkillsChanged: func() { child.Retire("the skills changed") }},
		{Request: func(r *relay.Request) { retireIfSpoiled(r, child) }},
		{Request: guardSlash},
		w.Feature(),
		dropDeadAsks(),
		{Request: w.beginTurn, Output: w.awaitTask},
		opencode.MendRefusals(d),
		{Request: w.endTruly},
		{Request: w.runCommand, Output: w.allowGranted},
	}
}

// retireIfSpoiled replaces a process that has failed to load a workspace.
func retireIfSpoiled(r *relay.Request, child *relay.Child) {
	r.OnAnswer(func(answer *relay.Output) {
		if refusal, refused := errors.AsType[*acp.Error](answer.Err()); refused && r.Opens() && failedWorkspace(refusal) {
			child.Retire("it would not notice a mended config")
		}
	})
}

// guardSlash keeps V1 from dropping a prompt that begins with a slash and is no
// command, such as one that begins with a file's path.
func guardSlash(r *relay.Request) {
	prompt, ok := opencode.Slashed(r)
	if !ok {
		return
	}
	prompt.Resolve(func(listed bool) {
		if !listed {
			r.Message = prompt.Behind(json.RawMessage(unreadGuard))
		} else if !prompt.Last {
			// V1 joins blocks with nothing between them, which would lengthen the name.
			r.Message = prompt.WithText(prompt.Text + "\n")
		}
	})
}
