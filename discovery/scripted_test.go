package discovery

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const never = 24 * time.Hour

// A script says what an agent does, and how long each step takes.
type script struct {
	opening, answering, closing time.Duration
	failure                     error
	models                      string // ids, parted by spaces
	outlook                     Outlook
	later                       string // a second list
	laterAfter                  time.Duration
	commandsAfter               time.Duration
	overtakes                   bool // what is due at once arrives before the answer
}

// A bench is a Service on a scripted Source, in a bubble with a fake clock.
type bench struct {
	t *testing.T
	*Service
	dir string

	mu                  sync.Mutex
	script              script
	inputs              Inputs
	opened, alive, peak int
	deleted             []string
}

func onBench(t *testing.T, s script, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, dir: t.TempDir(), script: s}
		b.Service = New(b)
		test(b)
		b.Close(t.Context())
		if b.alive != 0 {
			t.Errorf("%d agents outlived Close", b.alive)
		}
	})
}

func (b *bench) with(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *bench) Inputs(context.Context, string) (inputs Inputs, _ error) {
	b.with(func() { inputs = b.inputs })
	return inputs, nil
}

func (b *bench) Open(ctx context.Context, _ string, notify func(acp.Message)) (Agent, error) {
	a := &actor{bench: b, notify: notify}
	b.with(func() {
		a.script = b.script
		b.opened++
		b.alive++
		b.peak = max(b.peak, b.alive)
	})
	if err := spend(ctx, a.opening); err != nil {
		b.with(func() { b.alive-- })
		return nil, err
	}
	return a, nil
}

type actor struct {
	script
	bench  *bench
	notify func(acp.Message)
	timers []*time.Timer
}

func (a *actor) NewSession(ctx context.Context) (json.RawMessage, error) {
	if err := spend(ctx, a.answering); err != nil {
		return nil, err
	}
	after := func(wait time.Duration, kind, key string, value any) {
		a.timers = append(a.timers, time.AfterFunc(wait, func() {
			a.notify(acp.NewUpdate("probe", map[string]any{"sessionUpdate": kind, key: value}))
		}))
	}
	if a.failure != nil {
		return nil, a.failure
	}
	after(a.commandsAfter, acp.UpdateCommands, "availableCommands", []schema.Command{{Name: "init"}})
	if a.later != "" {
		after(a.laterAfter, acp.UpdateOptions, "configOptions", optionsOf(a.later))
	}
	if a.overtakes {
		synctest.Wait()
	}
	return json.Marshal(schema.Session{SessionID: "probe", Options: optionsOf(a.models)})
}

func (a *actor) Outlook([]Model) Outlook { return a.outlook }

func (a *actor) Close(ctx context.Context, session string) {
	deletes := session != "" && ctx.Err() == nil
	_ = spend(ctx, a.closing)
	for _, timer := range a.timers {
		timer.Stop()
	}
	a.bench.with(func() {
		a.bench.alive--
		if deletes {
			a.bench.deleted = append(a.bench.deleted, session)
		}
	})
}

func optionsOf(ids string) []schema.Option {
	option := schema.Option{Category: schema.CategoryModel}
	for id := range strings.FieldsSeq(ids) {
		option.Choices = append(option.Choices, schema.Choice{Value: id})
	}
	return []schema.Option{option}
}

func spend(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// want asks, and checks the ids and how long they took.
func (b *bench) want(request Request, ids string, took time.Duration) Result {
	b.t.Helper()
	start := time.Now()
	result, err := b.Discover(b.t.Context(), request)
	var got []string
	for _, model := range result.Models {
		got = append(got, model.ID)
	}
	if err != nil || !slices.Equal(got, strings.Fields(ids)) || time.Since(start) != took {
		b.t.Errorf("got %q, %v after %v; want %q after %v", got, err, time.Since(start), ids, took)
	}
	return result
}

func (b *bench) wantModels(ids string, took time.Duration) Result {
	b.t.Helper()
	return b.want(Request{Dir: b.dir}, ids, took)
}

func (b *bench) wantAgents(opened, alive, deleted int) {
	b.t.Helper()
	b.with(func() {
		if b.opened != opened || b.alive != alive || len(b.deleted) != deleted {
			b.t.Errorf("%d opened, %d alive, %d deleted; want %d, %d, %d", b.opened, b.alive, len(b.deleted), opened, alive, deleted)
		}
	})
}
