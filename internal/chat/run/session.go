package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// longestList is how many valid values an error names.
const longestList = 20

// open makes the session ready for its prompt. It is named even on failure.
func (r *runner) open(ctx context.Context) (*event.Opened, error) {
	opened := &event.Opened{Header: event.Header{Session: r.Session}, Resumed: r.Session != "" || r.Continue}
	if opened.Resumed && opened.Session == "" {
		var err error
		if opened.Session, err = session.Latest(ctx, r.process, r.Dir); err != nil {
			return opened, err
		}
		if opened.Session == "" {
			return opened, lang.Errorf("%w in %s: start a new one", ErrNoSession, r.Dir)
		}
	}

	// Of a session that ACP makes, a chat's client might hear before it is known to be ours.
	if sharer, ok := r.process.Backend.(opencode.Sharer); ok && r.Host.isChats && !opened.Resumed {
		var err error
		if opened.Session, err = sharer.Create(ctx, r.Dir, r.Title); err != nil {
			return opened, err
		}
	}
	method := acp.MethodSessionNew
	if opened.Session != "" {
		method = acp.MethodSessionResume
	}
	var state schema.Session
	err := r.call(ctx, method, r.opening(opened.Session), &state)
	var data schema.ErrorData
	refusal, refused := errors.AsType[*acp.Error](err)
	if refused {
		data = schema.Read[schema.ErrorData](refusal.Data)
	}
	switch {
	case data.Kind == schema.WorkspaceError && data.Words != "": // It has been explained.
		return opened, errors.New(data.Words)
	case refused && opened.Resumed:
		return opened, lang.Errorf("%w with the id %q in %s (%w): check the id and the folder",
			ErrNoSession, opened.Session, r.Dir, err)
	case refused:
		return opened, lang.Errorf("OpenCode could not open a session in %s (%w): run %s",
			r.Dir, err, self.Command("doctor"))
	case err != nil:
		return opened, err
	}
	opened.Session = cmp.Or(opened.Session, state.SessionID)
	r.process = cmp.Or(r.conn.ProcessOf(opened.Session), r.process)
	if r.HideFromContinue || r.Throwaway && !opened.Resumed {
		session.SetAside(r.launcher, opened.Session)
	}

	// 2.x spells a model and its variant as provider/model#variant.
	model, variant, _ := strings.Cut(r.Model, "#")
	if slices.Contains(state.Option(schema.CategoryModel).Values(), r.Model) {
		model = r.Model
		variant = ""
	}
	// An agent may bring its model, and the model decides which variants there are.
	for _, wanted := range []setting{
		{schema.CategoryMode, lang.Errorf("agent"), r.Agent},
		{schema.CategoryModel, lang.Errorf("model"), model},
		{schema.CategoryEffort, lang.Errorf("variant"), cmp.Or(r.Variant, variant)},
	} {
		if wanted.value == "" {
			continue
		}
		option := state.Option(wanted.category)
		value, err := wanted.among(option.Values())
		if err != nil && wanted.category == schema.CategoryMode && r.AgentOptional {
			continue
		}
		if err != nil {
			return opened, err
		}
		params := schema.SetOption{SessionID: opened.Session, ConfigID: option.ID, Value: value}
		state = schema.Session{}
		if err := r.call(ctx, acp.MethodSetConfigOption, params, &state); err != nil {
			return opened, lang.Errorf("OpenCode refused the %s %q: %w", wanted.noun, value, err)
		}
	}
	opened.Model, _ = state.Option(schema.CategoryModel).Current.(string)
	return opened, nil
}

// opening returns the params that open a session. With a chat's MCP servers, they lead to the chat's process.
func (r *runner) opening(session string) schema.OpenSession {
	params := schema.InDir(r.Dir, session)
	params.MCPServers = append(params.MCPServers, r.Host.servers...)
	return params
}

// discard keeps a new session out of the user's history.
func (r *runner) discard(ctx context.Context, opened *event.Opened) {
	if opened.Resumed || opened.Session == "" {
		return
	}
	defer record.Open(r.launcher.StateDir, opened.Session).Remove()
	if err := session.Delete(ctx, r.process, r.Dir, opened.Session); err != nil {
		r.launcher.Log.Warn("an unwanted session may be left in OpenCode's history", "error", err)
	}
}

// A setting is a value that the caller wants for one of the session's options.
type setting struct {
	category string
	noun     error // which is translated only when it is shown
	value    string
}

// ChooseModel returns the offered model that a user means by wanted.
func ChooseModel(wanted string, offered []string) (string, error) {
	return setting{schema.CategoryModel, lang.Errorf("model"), wanted}.among(offered)
}

// among returns the value as the CLI spells it.
func (s setting) among(offered []string) (string, error) {
	if slices.Contains(offered, s.value) {
		return s.value, nil
	}
	i := slices.IndexFunc(offered, func(value string) bool {
		return strings.EqualFold(value, strings.TrimSpace(s.value))
	})
	if i >= 0 {
		return offered[i], nil
	}
	if len(offered) == 0 {
		return "", lang.Errorf("there is no %s %q, nor any other to choose from here: leave it out", s.noun, s.value)
	}
	// There can be hundreds of models, so the likely ones come first.
	wanted := strings.ToLower(s.value)
	var likely, others []string
	for _, value := range offered {
		lower := strings.ToLower(value)
		if strings.Contains(lower, wanted) || opencode.ProviderOf(lower) == opencode.ProviderOf(wanted) {
			likely = append(likely, value)
		} else {
			others = append(others, value)
		}
	}
	list := strings.Join(slices.Concat(likely, others)[:min(len(offered), longestList)], ", ")
	if more := len(offered) - longestList; more > 0 {
		list += lang.Sprintf(" and %d more", more)
	}
	return "", lang.Errorf("there is no %s %q: choose from %s", s.noun, s.value, list)
}
