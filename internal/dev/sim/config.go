package sim

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

// Config says which plugin to launch and how the host behaves. Apart from
// Plugin and Env, zero values are Ora's own behaviour.
type Config struct {
	Plugin Plugin
	Env    environ.Env

	// TimeScale multiplies every time limit, for a loaded machine.
	TimeScale float64
	// Inactivity replaces the 45 s that a turn may stay silent, regardless of
	// TimeScale. The windows of resent prompts shrink in proportion.
	Inactivity time.Duration
	// DrainRate is the number of items a second that leave each session's
	// queue. At zero the queue never fills.
	DrainRate float64

	// Permit replaces automatic approval. It returns the kind of option to
	// pick, such as "reject_once", or "" to answer cancelled. It may block
	// until ctx ends, which it does when the turn is cancelled or over.
	Permit func(ctx context.Context, p Permission) string
	// Storage answers ora/storage/read. By default no file exists. It may
	// return an *Error, or ErrNoAnswer. See also Settings.
	Storage func(path string) ([]byte, error)

	// OnFrame sees every payload on the wire, and OnLog every line of stderr.
	// They are called from several goroutines.
	OnFrame func(fromPlugin bool, payload []byte)
	OnLog   func(Log)
}

// A Plugin is a command line and the folder that it starts in.
type Plugin struct {
	Command []string
	Dir     string
}

// Direct runs the adapter without Deno.
func Direct(adapter string) Plugin {
	return Plugin{[]string{adapter, "serve"}, filepath.Dir(adapter)}
}

// ThroughDeno runs the package at root exactly as Ora does.
func ThroughDeno(deno, root string) Plugin {
	return Plugin{[]string{
		deno, "run", "--no-prompt", "--allow-run", "--allow-read", "--allow-env", "--allow-net",
		filepath.Join(root, "main.js"),
	}, root}
}

// StagePackage lays out at root a package without a CLI, from the adapter and
// the files of a checkout.
func StagePackage(root, checkout, adapter string) error {
	if _, err := sandbox.PlaceProgram(adapter, filepath.Join(root, "assets", "bin"), "ora-opencode"); err != nil {
		return err
	}
	for _, file := range []string{"assets/main.js", "orax.toml"} {
		content, err := os.ReadFile(filepath.Join(checkout, file))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(root, filepath.Base(file)), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Ora's time limits.
const (
	registerLimit  = 10 * time.Second
	callLimit      = 30 * time.Second
	discoveryLimit = 60 * time.Second
	shutdownLimit  = 5 * time.Second
	drainLimit     = 5 * time.Second
	mcpSetupLimit  = 120 * time.Second
	cancelLimit    = 5 * time.Second
)

var methodLimits = map[string]time.Duration{
	"agent/stop":        2 * time.Second,
	"agent/list_models": discoveryLimit,
	"agent/discover":    discoveryLimit,
	"initialize":        15 * time.Second,
	"session/close":     5 * time.Second,
	"session/delete":    5 * time.Second,
	"session/list":      5 * time.Second,
}

// ErrTimeout is wrapped by the error for any time limit that the plugin missed.
var ErrTimeout = errors.New("timed out")

func (c Config) newCall(method string, params any) *call {
	return &call{method: method, params: params, limit: c.scaled(cmp.Or(methodLimits[method], callLimit))}
}

func (c Config) scaled(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * cmp.Or(c.TimeScale, 1))
}

// inactivityWindows returns how long each attempt at a prompt may be silent.
func (c Config) inactivityWindows() []time.Duration {
	first := cmp.Or(c.Inactivity, c.scaled(45*time.Second))
	return []time.Duration{first, first * 60 / 45, first * 90 / 45, first * 120 / 45}
}
