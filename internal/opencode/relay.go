package opencode

import (
	"context"
	"errors"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Serve is a [relay.Config]'s Start. It returns when the process is gone.
func (l *Launcher) Serve(ctx context.Context, options Options, child *relay.Child) {
	options.child = child
	p, err := l.Start(ctx, options)
	if err == nil {
		err = p.Err()
	}
	child.Exit(err)
}

// Fingerprint is a [relay.Config]'s. It starts no process once the CLI's version
// is known.
func (l *Launcher) Fingerprint(ctx context.Context, dir string) string {
	// A missing CLI is reported by the next start. Until then, the one that runs is
	// the best there is.
	fingerprint, _ := ReadConfig(ctx, l, dir, config.Snapshot.ModelsFingerprint)
	return fingerprint
}

// Features implements [relay.Agent].
func (p *Process) Features(child *relay.Child) []relay.Feature {
	return append([]relay.Feature{{Request: p.explainRefusal}}, p.Driver.Features(child)...)
}

// explainRefusal adds the reason to a refusal to open a session.
func (p *Process) explainRefusal(r *relay.Request) {
	if !r.Opens() {
		return
	}
	dir := r.Dir()
	r.OnAnswer(func(answer *relay.Output) {
		refusal, refused := errors.AsType[*acp.Error](answer.Err())
		if !refused {
			return
		}
		answer.Work(0, func(ctx context.Context) func() {
			err := p.Driver.Explain(ctx, dir, refusal)
			return func() { answer.Message = answer.Fail(err) }
		})
	})
}
