package v1

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// This file reads what the stored turns have done and cost, and takes them back.

// prompt returns what the user said. It reports false for any other message, such as a compaction's.
func (m message) prompt() (text string, ok bool) {
	var texts []string
	for _, p := range m.Parts {
		switch {
		case p.Type == "text" && !p.Synthetic && !p.Ignored:
			texts = append(texts, p.Text)
		case p.Type == "subtask":
			texts = append(texts, "/"+p.Command)
		case p.Type == "file":
			ok = true
		}
	}
	return strings.Join(texts, "\n"), m.Info.Role == "user" && (ok || texts != nil)
}

type reverter struct {
	server     live.Server
	dir, route string
}

// Reverter implements [opencode.Backend].
func (b *backend) Reverter(_ context.Context, s opencode.Session) (opencode.Reverter, error) {
	return reverter{b.server, s.Dir, route(s.ID)}, nil
}

func (r reverter) Timeline(ctx context.Context) (opencode.Timeline, error) {
	stored, errSession := get[info](ctx, r.server, r.route, r.dir)
	messages, errMessages := get[[]message](ctx, r.server, r.route+"/message", r.dir)
	timeline := opencode.Timeline{Reverted: stored.Revert.Message, HasSnapshot: stored.Revert.Snapshot != ""}
	for _, m := range messages {
		if prompt, ok := m.prompt(); ok {
			timeline.AddTurn(m.Info.ID, prompt, m.Info.Time.Created)
		}
		for _, part := range m.Parts {
			timeline.AddPart(part.Tool, part.State.Status, part.Snapshot)
		}
	}
	return timeline, cmp.Or(errSession, errMessages)
}

func (r reverter) Revert(ctx context.Context, turn string) error {
	if turn == "" {
		return r.server.Call(ctx, http.MethodPost, r.route+"/unrevert", r.dir, nil, nil)
	}
	return r.server.Call(ctx, http.MethodPost, r.route+"/revert", r.dir, map[string]string{"messageID": turn}, nil)
}

func (reverter) Close() {}

// Spending implements [opencode.Backend].
func (b *backend) Spending(ctx context.Context, s opencode.Session) (spending opencode.Spending, err error) {
	root, err := get[info](ctx, b.server, route(s.ID), s.Dir)
	for tree := []info{root}; len(tree) > 0 && err == nil; tree = tree[1:] {
		subagent := tree[0].ID != s.ID
		messages, errMessages := b.latestMessages(ctx, tree[0].ID, s.Dir, subagent)
		children, errChildren := get[[]info](ctx, b.server, route(tree[0].ID)+"/children", s.Dir)
		tree = append(tree, children...)
		err = cmp.Or(errMessages, errChildren)
		spending.Sessions = append(spending.Sessions, tree[0].Usage)
		for _, m := range messages {
			if _, isPrompt := m.prompt(); isPrompt && !subagent {
				spending.Prompted = m.Info.Time.Created
			} else if m.Info.Role == "assistant" {
				spending.Requests = append(spending.Requests, opencode.Charge{
					Usage:    m.Info.Usage,
					Model:    m.Info.Provider + "/" + m.Info.Model,
					Created:  m.Info.Time.Created,
					Subagent: subagent,
					Summary:  m.Info.isSummary(),
				})
			}
		}
	}
	return spending, err
}

// latestMessages returns at least those of the last turn. For a subagent, that may be several prompts.
func (b *backend) latestMessages(ctx context.Context, id, dir string, subagent bool) ([]message, error) {
	const usuallyEnough = 200
	isPrompt := func(m message) bool {
		_, ok := m.prompt()
		return ok
	}
	if !subagent {
		last, err := get[[]message](ctx, b.server, fmt.Sprint(route(id), "/message?limit=", usuallyEnough), dir)
		if err != nil || len(last) < usuallyEnough || slices.ContainsFunc(last, isPrompt) {
			return last, err
		}
	}
	return get[[]message](ctx, b.server, route(id)+"/message", dir)
}
