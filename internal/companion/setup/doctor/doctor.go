// Package doctor checks that OpenCode is ready for a chat, the way the plugin
// would run it, and says how to mend what is not. Only [Report.Ask] sends
// a prompt, and so can tell whether a provider accepts a key.
//
// A [Report] is safe to paste into a bug report: it names files, providers and
// settings, and holds no value from a config or a login.
package doctor

import (
	"context"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Name identifies a check.
type Name string

// The checks, in the order of a report.
const (
	Binary      Name = "binary"
	Config      Name = "config"
	Server      Name = "server"
	Credentials Name = "credentials"
	Model       Name = "model"
	Database    Name = "database"
	Logs        Name = "logs"
	Channel     Name = "channel"
	MCP         Name = "mcp"
	Provider    Name = "provider"
)

// Status is how a check came out.
type Status string

// A check is skipped if another's failure leaves nothing to look at.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one finding. Every warning and failure has a Mend.
type Check struct {
	Name    Name     `json:"name"`
	Status  Status   `json:"status"`
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	Mend    string   `json:"mend,omitempty"`
}

func passed(summary string, details ...string) Check {
	return Check{Status: OK, Summary: summary, Details: details}
}

func warned(summary, mend string, details ...string) Check {
	return Check{Status: Warning, Summary: summary, Details: details, Mend: mend}
}

func failed(summary, mend string, details ...string) Check {
	return Check{Status: Failed, Summary: summary, Details: details, Mend: mend}
}

func skipped(because string) Check { return Check{Status: Skipped, Summary: because} }

// Report holds every check, once.
type Report struct {
	OK        bool    `json:"ok"` // no check failed
	Version   string  `json:"version"`
	Platform  string  `json:"platform"`
	Workspace string  `json:"workspace"`
	Checks    []Check `json:"checks"`
	// Models are those on offer.
	Models []discovery.Model `json:"-"`
}

// Check returns the check of that name.
func (r Report) Check(name Name) Check {
	return r.Checks[slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name })]
}

// Heading says what was examined.
func (r Report) Heading() string {
	return lang.Sprintf("%s %s on %s, in %s", product.Name, r.Version, r.Platform, termtext.Line(r.Workspace))
}

// Label is the name for a person.
func (n Name) Label() string {
	return map[Name]string{
		Binary:      lang.Sprintf("binary"),
		Config:      lang.Sprintf("config"),
		Server:      lang.Sprintf("server"),
		Credentials: lang.Sprintf("credentials"),
		Model:       lang.Sprintf("model"),
		Database:    lang.Sprintf("database"),
		Logs:        lang.Sprintf("logs"),
		Channel:     lang.Sprintf("channel"),
		MCP:         "MCP",
		Provider:    lang.Sprintf("provider"),
	}[n]
}

// Label is the status for a person.
func (s Status) Label() string {
	return map[Status]string{
		OK:      lang.Sprintf("ok"),
		Warning: lang.Sprintf("warning"),
		Failed:  lang.Sprintf("failed"),
		Skipped: lang.Sprintf("skipped"),
	}[s]
}

// Run examines the launcher's OpenCode in the workspace dir, which must exist.
func Run(ctx context.Context, launcher *opencode.Launcher, dir string) Report {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	f := examine(ctx, launcher, dir)
	scrub := scrubber(launcher.UserEnv())
	report := Report{
		OK:        true,
		Version:   product.Version,
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,
		Workspace: scrub(dir),
		Models:    f.models,
	}
	for _, step := range []struct {
		name  Name
		judge func() Check
	}{
		{Binary, f.binary}, {Config, f.config}, {Server, f.server}, {Credentials, f.credentials},
		{Model, f.model}, {Database, f.database}, {Logs, f.logs}, {Channel, f.channel}, {MCP, f.mcp},
	} {
		check := skipped(lang.Sprintf("there is no OpenCode to run"))
		if f.findErr == nil || step.name == Binary || step.name == Logs {
			check = step.judge()
		}
		report.add(step.name, check, scrub)
	}
	return report
}

func (r *Report) add(name Name, check Check, scrub func(string) string) {
	check.Name = name
	check.Summary = scrub(check.Summary)
	check.Mend = scrub(check.Mend)
	for i, detail := range check.Details {
		check.Details[i] = scrub(detail)
	}
	r.Checks = append(r.Checks, check)
	r.OK = r.OK && check.Status != Failed
}

const hidden = "[hidden]"

var secretName = regexp.MustCompile(`(?i)key|token|secret|password|credential|auth`)

// scrubber returns a function that takes secrets and the user's name out of text.
func scrubber(env environ.Env) func(string) string {
	const shortestSecret = 8
	var pairs []string
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) && len(value) >= shortestSecret {
			pairs = append(pairs, value, hidden)
		}
	}
	known := strings.NewReplacer(pairs...)
	home := strings.TrimRight(strings.ToValidUTF8(env.Home(), ""), `/\`)
	quotedHome := "'" + home + "/"
	inHome := regexp.MustCompile(regexp.QuoteMeta(home) + `($|[/\\])`)
	return func(text string) string {
		text = secret.Redact(known.Replace(text))
		if home != "" {
			text = strings.ReplaceAll(text, quotedHome, "~/'") // A shell leaves a ~ in quotes as it is.
			text = inHome.ReplaceAllString(text, "~${1}")
		}
		return text
	}
}
