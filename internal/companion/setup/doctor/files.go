package doctor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// files is what OpenCode's files say. It holds no secret.
type files struct {
	configs   []string // those that say something
	faults    []config.Fault
	logins    []string // by provider
	loginsErr error

	// model is the default that is in force, if modelConfig names it outright.
	model, modelConfig string

	tables      db.Tables
	databaseErr error
}

func readFiles(s config.Snapshot) (f files) {
	for _, document := range s.Documents {
		f.configs = append(f.configs, document.Path)
		if document.Fault != "" {
			f.faults = append(f.faults, config.Fault{Source: document.Path, Text: document.Fault})
		}
	}
	if model, path := s.DefaultModel(); !strings.Contains(model, "{") {
		f.model, f.modelConfig = model, path
	}
	logins, _ := s.Rules.Logins(s.Env) // Its error is the database's.
	for _, login := range logins.List {
		if login.Provider != "" && !slices.Contains(f.logins, login.Provider) {
			f.logins = append(f.logins, login.Provider)
		}
	}
	slices.Sort(f.logins)
	f.loginsErr = logins.Fault
	f.tables, f.databaseErr = db.ReadTables(s.Env)
	return f
}

var (
	configWords = regexp.MustCompile(`(?i)config(uration)? (file|is invalid)|frontmatter`)
	schemaWords = regexp.MustCompile(`(?i)no such (column|table)|not a database|disk image is malformed`)
)

// blamesConfig reports whether the CLI failed over a broken config.
func blamesConfig(err error) bool { return err != nil && configWords.MatchString(err.Error()) }

// blamesDatabase reports whether the CLI failed over a database it cannot use.
func blamesDatabase(err error) bool { return err != nil && schemaWords.MatchString(err.Error()) }
