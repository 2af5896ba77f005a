package opencode

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// setupRules is how a generation's set-up is examined.
type setupRules interface {
	// hearComplaints arranges for complain to get what the CLI only logs.
	hearComplaints(options *Options, complain func(Complaint))
	// skew says what it means for this generation that the user's database has
	// the session tables of V1, of V2 or of both, or "" if all is well.
	skew(ofV1, ofV2 bool) string
}

// Setup is what OpenCode's files say. It holds no secret.
type Setup struct {
	Configs    []string // those that say something
	Complaints []Complaint
	Logins     []string // by provider
	LoginsErr  error

	// Model is the default that is in force, if ModelConfig names it outright.
	Model, ModelConfig string

	Database    string
	DatabaseErr error
	Skew        string // how the other generation's use of it shows, if it does
	LogFolder   string
}

// A Complaint is something wrong with a config or a plugin.
type Complaint struct {
	Source, Text string
	// Harmless is set if OpenCode only leaves out what it does not support.
	Harmless bool

	at time.Time // when it was logged
}

func (c Complaint) String() string { return c.Source + ": " + c.Text }

// Setup reads the set-up for the workspace dir, without starting the CLI.
func (l *Launcher) Setup(ctx context.Context, dir string) (Setup, error) {
	s := Setup{Database: userDatabase(l.Env), LogFolder: logFolder(l.Env)}
	cli, err := l.Find(ctx)
	if err != nil {
		return s, err
	}
	gen := generationOf(cli)
	for _, config := range gen.layout(l.Env, dir).configs(l.Env) {
		s.Configs = append(s.Configs, config.path)
		if config.fault != "" {
			s.Complaints = append(s.Complaints, Complaint{Source: config.path, Text: config.fault})
		}
	}
	// A config that cannot be read is among the complaints.
	if config, _ := decidingConfig(gen, l.Env, dir); !strings.Contains(config.model(), "{") {
		s.Model, s.ModelConfig = config.model(), config.path
	}
	logins, _ := gen.logins(l.Env) // Its error is the database's.
	s.Logins = slices.Compact(slices.Sorted(slices.Values(logins.providers)))
	if logins.fault != "" {
		s.LoginsErr = errors.New(cmp.Or(logins.path, "OPENCODE_AUTH_CONTENT") + ": " + logins.fault)
	}

	tables, err := tableNames(l.Env)
	s.DatabaseErr = err
	s.Skew = gen.skew(slices.Contains(tables, "session"), slices.Contains(tables, "session_v2"))
	return s, nil
}

var (
	configWords = regexp.MustCompile(`(?i)config(uration)? (file|is invalid)|frontmatter`)
	schemaWords = regexp.MustCompile(`(?i)no such (column|table)|not a database|disk image is malformed`)
)

// BlamesConfig reports whether the CLI failed over a broken config.
func BlamesConfig(err error) bool { return err != nil && configWords.MatchString(err.Error()) }

// BlamesDatabase reports whether the CLI failed over a database it cannot use.
func BlamesDatabase(err error) bool { return err != nil && schemaWords.MatchString(err.Error()) }

// hearComplaints has nothing to do: V1 refuses to start on a broken config.
func (*v1) hearComplaints(*Options, func(Complaint)) {}

func (*v1) skew(ofV1, ofV2 bool) string {
	switch {
	case ofV2 && !ofV1:
		return "OpenCode 2.x made it and this 1.x cannot open it, so chats go to a private database and history is not shared"
	case ofV2:
		return "OpenCode 2.x has migrated it, and this 1.x does not see the chats and logins made there"
	}
	return ""
}

func (*v2) skew(ofV1, ofV2 bool) string {
	if ofV1 && !ofV2 {
		return "OpenCode 1.x made it, and this 2.x migrates it as it starts; 1.x will not see the chats made from then on"
	}
	return ""
}

var logField = regexp.MustCompile(`(?:^| )([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)`)

func (*v2) hearComplaints(options *Options, complain func(Complaint)) {
	options.env = options.env.With("OPENCODE_PRINT_LOGS", "1").With("OPENCODE_LOG_LEVEL", "WARN")
	options.stderr = func(line string) {
		if complaint, ok := complaintIn(line); ok {
			complain(complaint)
		}
	}
}

// complaintIn reads a line of V2's log.
func complaintIn(line string) (Complaint, bool) {
	if !strings.Contains(line, "level=WARN") {
		return Complaint{}, false
	}
	fields := map[string]string{}
	for _, match := range logField.FindAllStringSubmatch(line, -1) {
		unquoted, _ := strconv.Unquote(match[2])
		fields[match[1]] = cmp.Or(unquoted, match[2])
	}
	message := fields["message"]
	c := Complaint{
		Source:   cmp.Or(fields["source"], fields["target"], fields["plugin.id"]),
		Text:     cmp.Or(fields["action"], message),
		Harmless: fields["kind"] == "unsupported" || fields["kind"] == "conflict",
	}
	c.at, _ = time.Parse(time.RFC3339, fields["timestamp"])
	if place := cmp.Or(fields["path"], "$"); place != "$" {
		c.Text += " at " + strings.TrimPrefix(place, "$.")
	}
	return c, c.Source != "" && (strings.Contains(message, "config") || strings.Contains(message, "plugin"))
}
