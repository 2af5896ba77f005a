package v2

import (
	"context"
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

type driver struct {
	launcher *opencode.Launcher
	cli      locate.CLI
	started  time.Time

	clientWantsUpdates bool // see childUpdates
}

func newDriver(l *opencode.Launcher, cli locate.CLI) opencode.Driver {
	return &driver{launcher: l, cli: cli, started: time.Now()}
}

func (*driver) Prepare(command *proctree.Command) error {
	command.StopWithSignal = true
	return nil
}

// DeleteSession is never needed: V2 offers session/delete.
func (*driver) DeleteSession(context.Context, string, string) error { return errors.ErrUnsupported }
