package secrets

import (
	"context"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// rulesLifetime bounds how long a change in a remote config goes unnoticed.
const rulesLifetime = 24 * time.Hour

// Ask returns the rules of a chat in dir. It starts an OpenCode for that, unless it has done so
// within a day for the same config. A prompt's own OpenCode is asked again before anything is sent.
func Ask(ctx context.Context, launcher *opencode.Launcher, dir string) (Rules, error) {
	dir, err := realpath.Of(dir)
	if err != nil {
		return Rules{}, err
	}
	var inputs string
	snapshot, err := opencode.ReadConfig(ctx, launcher, dir, func(s config.Snapshot) config.Snapshot {
		inputs = s.ListKeys().Models
		return s
	})
	if err != nil {
		return Rules{}, err
	}
	name, err := launcher.Hide(dir + "\x00" + inputs)
	if err != nil {
		return Rules{}, err
	}
	folder := filepath.Join(launcher.StateDir, "rules")
	state.Prune(folder, rulesLifetime)
	saved := state.File[Rules]{Path: filepath.Join(folder, name+".json"), Format: 1}
	if rules, err := saved.Load(); err == nil {
		return rules, nil
	}
	agents, err := launcher.Agents(ctx, dir)
	if err != nil {
		return Rules{}, err
	}
	rules, err := RulesOf(agents, snapshot.Rules.RuleBase(dir))
	if err == nil {
		_ = saved.Save(rules) // Then the next call asks again.
	}
	return rules, err
}
