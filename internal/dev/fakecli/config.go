// Package fakecli is a stand-in for the opencode program that misbehaves on
// request, for fault tests and the benchmark.
//
// It answers --version and acp like either generation. A test steers it in two
// ways, both made of [Step] values: a [Config] saved beside the executable
// decides what happens at launch and at given methods, and a [Script] in a
// prompt's text decides that turn. A prompt without a script is said back. The
// request _echo is answered with its params, byte for byte.
//
// Sessions are kept beside the executable too, so they survive a restart. Their
// model, effort and mode do not. It has only the methods that the adapter calls,
// and no plugin as V2. As V1 it has an event stream, which has only what a script puts there.
package fakecli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// The versions whose behaviour the fake follows.
const (
	V1 = "1.19.5"
	V2 = "2.2.5"
)

// Config is read at each launch. The zero value is a healthy V1.
type Config struct {
	// Version is V1 if empty. One that begins with "2." behaves like V2.
	Version string
	// Models are "provider/model" ids: mock/m1 and mock/m2 if empty.
	Models []string
	// CurrentModel is the first of Models if empty.
	CurrentModel string
	Shape        Shape
	// Modes are on offer beside build and plan.
	Modes  []string
	Faults []Fault
	// NoJournal keeps the disk out of a turn: no journal and no history.
	NoJournal bool
}

// Shape is how a session's models are presented. By default they are a flat list.
type Shape string

// NoModels is an empty list in V1, and a failed session/new in V2.
const NoModels Shape = "none"

// The moments of a Fault that are not methods.
const (
	AtStart   = "acp"       // a launch as acp, before anything is read
	AtVersion = "--version" // before the version is printed
)

// Fault runs steps before the usual behaviour, which follows unless one of
// them exits, hangs or answers. While a fault at a method waits, other
// messages are served.
type Fault struct {
	// At is AtStart, AtVersion or a method, such as "session/new".
	At string
	Do []Step
	// Times, unless 0, limits the fault to its first occasions, counted over
	// all launches since Configure.
	Times int
}

func (c Config) version() string { return cmp.Or(c.Version, V1) }
func (c Config) isV2() bool      { return strings.HasPrefix(c.Version, "2.") }

// Fake is a test's handle on one installed fake, across all its launches.
type Fake struct {
	// Path is the executable. The fake's files are in the same folder.
	Path string
}

// Configure sets the behaviour of later launches.
func (f Fake) Configure(c Config) error {
	if err := os.RemoveAll(f.file("occasions")); err != nil {
		return err
	}
	// Written atomically, since a launch may be reading it.
	return state.WriteFile(f.file("config.json"), []byte(encode(c)))
}

// Release opens a gate, for the steps that wait at it now and all later ones.
// The name must be fit for a file.
func (f Fake) Release(gate string) error { return os.WriteFile(f.file("gate-"+gate), nil, 0o600) }

func (f Fake) config() (c Config) {
	data, err := os.ReadFile(f.file("config.json"))
	if !errors.Is(err, fs.ErrNotExist) {
		check(cmp.Or(err, json.Unmarshal(data, &c)))
	}
	return c
}

func (f Fake) file(name string) string { return filepath.Join(filepath.Dir(f.Path), "fakecli-"+name) }
