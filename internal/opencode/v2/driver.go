package v2

import (
	"context"
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

type driver struct {
	launcher *opencode.Launcher
	cli      locate.CLI
	started  time.Time
	settling v2Settling
}

func newDriver(l *opencode.Launcher, cli locate.CLI) opencode.Driver {
	return &driver{launcher: l, cli: cli, started: time.Now()}
}

func (*driver) Prepare(command *proctree.Command) error {
	command.StopWithSignal = true
	return nil
}

func (d *driver) Stages(p *opencode.Process) []acp.Stage {
	sessions := opencode.NewRoster()
	d.settling.roster = sessions
	return []acp.Stage{
		sessions,
		&d.settling,
		&v2Config{driver: d, roster: sessions, told: map[string][]string{}},
		&v2Commands{launcher: p.Launcher, roster: sessions},
		&v2Agents{},
		newV2Subagents(p),
		newV2Background(p),
	}
}

func (d *driver) TakeInSkills() bool {
	d.settling.unsettle()
	return true
}

// DeleteSession is never needed: V2 offers session/delete.
func (*driver) DeleteSession(context.Context, string, string) error { return errors.ErrUnsupported }
