package v2

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// askLimit bounds a prompt's wait for the plugin.
const askLimit = 15 * time.Second

func (d *driver) Features(child *relay.Child) []relay.Feature {
	w := newWatcher(d, child)
	return slices.Concat([]relay.Feature{{Request: d.askForChildUpdates}}, w.Watcher.Features(), []relay.Feature{
		w.awaitChanges(),
		d.tellOfSkippedConfig(),
		opencode.MendRefusals(d),
		{Request: w.refuseGoneAgent},
		{Request: w.runCommand},
		{Request: endAtOutputLimit},
		{Request: w.follow, Output: w.output},
	})
}

func (d *driver) askForChildUpdates(r *relay.Request) {
	if r.Calls(acp.MethodInitialize) {
		r.Message = d.Initialize(r.Message)
	}
}

// awaitChanges keeps a prompt from overtaking Skills that have just changed, or the
// tools of MCP servers that its session has just added.
func (w *watcher) awaitChanges() relay.Feature {
	type awaitedUpTo struct {
		skills   int
		attached time.Time
	}
	skills, slot := 0, relay.Slot[awaitedUpTo]{PerProcess: true}
	return relay.Feature{
		SkillsChanged: func() { skills++ },
		Request: func(r *relay.Request) {
			s, last := r.Session, slot.In(r.Session)
			if !r.IsPrompt() || !w.Connected {
				return
			}
			changes := awaited{Session: s.ID, Skills: last.skills != skills}
			if !last.attached.Equal(s.Attached) {
				for _, server := range schema.Read[schema.OpenSession](s.Params).MCPServers {
					changes.Servers = append(changes.Servers, schema.Read[schema.MCPServer](server).Name)
				}
			}
			*last = awaitedUpTo{skills, s.Attached}
			if changes.Skills || changes.Servers != nil {
				r.Work(askLimit, func(ctx context.Context) func() {
					_ = w.call(ctx, "/ready", changes, nil) // The prompt goes on either way.
					return nil
				})
			}
		},
	}
}

// tellOfSkippedConfig tells the user, once in each chat, what V2 has skipped of their config.
// The faults that could send a prompt astray have stopped it before this.
func (d *driver) tellOfSkippedConfig() relay.Feature {
	told := relay.Slot[[]string]{PerProcess: true}
	return relay.Feature{Request: func(r *relay.Request) {
		if !r.IsPrompt() {
			return
		}
		s := r.Session
		dir := s.Dir
		r.Work(0, func(ctx context.Context) func() {
			faults := d.skippedConfig(ctx, dir)
			return func() {
				known := told.In(s)
				faults = slices.DeleteFunc(faults, func(fault string) bool { return slices.Contains(*known, fault) })
				if len(faults) > 0 {
					*known = append(*known, faults...)
					present.Notice(s, schema.StatusFailed, lang.Sprintf("OpenCode skipped some of its config"),
						strings.Join(faults, "\n")+"\n"+lang.Sprintf("OpenCode goes on without these settings until they are mended."))
				}
			}
		})
	}}
}

// refuseGoneAgent refuses a prompt whose session has an agent that is gone from the
// config, as after a change of branch: V2 would never answer it. It does not choose
// another, which might be allowed more.
func (w *watcher) refuseGoneAgent(r *relay.Request) {
	s, mode := r.Session, r.Session.Option(schema.CategoryMode)
	agent, _ := mode.Current.(string)
	if !r.IsPrompt() || agent == "" || slices.Contains(mode.Values(), agent) {
		return
	}
	r.Work(askLimit, func(ctx context.Context) func() {
		agents, _ := w.Agents(ctx, "", s.ID) // ACP's list may be behind the server's.
		if slices.ContainsFunc(agents, func(a opencode.Agent) bool { return a.Name == agent }) {
			return nil
		}
		return func() {
			r.Refuse(present.Failure{
				What:   lang.Sprintf("this session's agent %q is no longer on offer", agent),
				Remedy: lang.Sprintf("Restore it in OpenCode's config, start a new session, or choose from %s.", strings.Join(mode.Values(), ", ")),
			})
		}
	})
}
