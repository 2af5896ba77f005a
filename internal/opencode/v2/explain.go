package v2

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// V2 (2.2.5) carries on without the parts of a config that it cannot use, perhaps with other
// models and permissions, and says so only in its log. It writes that file in batches, too late
// to stop a prompt, so we have it print the log on stderr too.

// printLogs is the variable for that.
const printLogs = "OPENCODE_PRINT_LOGS"

// loggedFault is a fault that V2 has logged.
type loggedFault struct {
	config.Fault
	// setting is its place in the config, such as "permission.read.0", or "" for all of it.
	setting string
	// conflict is set if the setting has only lost to its newer spelling.
	conflict bool
	// stamp is that of the file when the fault was logged.
	stamp string
}

// faultLog has the faults that one process has logged.
type faultLog struct {
	mu     sync.Mutex
	faults []loggedFault
}

// add takes in a fault. V2 repeats them whenever it reads a config.
func (l *faultLog) add(f loggedFault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.faults, f) {
		l.faults = append(l.faults, f)
	}
}

func (l *faultLog) all() []loggedFault {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.faults)
}

// filterStderr keeps V2's log out of ours, apart from its dying words.
func (b *backend) filterStderr(line string) bool {
	if fault, ok := faultIn(line); ok {
		fault.stamp = stamp.OfFile(fault.Source)
		b.logged.add(fault)
	}
	return strings.HasPrefix(line, "timestamp=") && !strings.Contains(line, " level=FATAL ")
}

// Faults implements [opencode.Backend].
func (b *backend) Faults(ctx context.Context, dir string) ([]config.Fault, error) {
	return config.Read(ctx, b.Launcher.Workspace(b.CLI, dir), func(s config.Snapshot) []config.Fault {
		return append(b.faultsIn(s), b.droppedAgentFiles(ctx, s)...)
	})
}

// droppedAgentFiles finds the files whose rules an agent lacks. V2 drops a whole file for one
// value that it does not know, such as a colour's name.
func (b *backend) droppedAgentFiles(ctx context.Context, s config.Snapshot) []config.Fault {
	files, faults := s.AgentFiles()
	if len(files) == 0 {
		return faults
	}
	agents, err := b.Agents(ctx, opencode.Session{Dir: s.Dir})
	if err != nil { // A chat is told that the plugin is out of reach, and a reviewer gets nothing.
		return faults
	}
	for _, file := range files {
		i := slices.IndexFunc(agents, func(a opencode.Agent) bool { return a.Name == file.Agent })
		isLacking := func(pattern string) bool {
			return !slices.ContainsFunc(agents[i].Rules, func(rule config.Permission) bool {
				return rule.Pattern == pattern && rule.Effect != config.Allow
			})
		}
		// An agent that is missing does no harm, unless another takes its place.
		if i < 0 && file.Agent == s.DefaultAgent() || i >= 0 && slices.ContainsFunc(file.Patterns, isLacking) {
			text := lang.Sprintf(
				"OpenCode has dropped this agent's file, rules and all: check each value in its front matter")
			faults = append(faults, config.Fault{Source: file.Path, Text: text, Critical: true})
		}
	}
	return faults
}

func (b *backend) faultsIn(snapshot config.Snapshot) []config.Fault {
	faults := config.PermissionFaults(snapshot.Env)
	logged := slices.DeleteFunc(b.logged.all(), func(f loggedFault) bool {
		return !concerns(snapshot, f.Source) || f.stamp != stamp.OfFile(f.Source)
	})
	for _, document := range snapshot.Documents {
		rejects := func(f loggedFault) bool { return f.Source == document.Path && f.setting == "" }
		// Our own reading knows the line, and knows before V2 has noticed an edit. But it cannot
		// tell what a placeholder makes of the text.
		if document.Fault != "" && (!document.HasPlaceholders() || slices.ContainsFunc(logged, rejects)) {
			faults = append(faults, config.Fault{Source: document.Path, Text: document.Fault, Critical: true})
			logged = slices.DeleteFunc(logged, rejects)
		}
	}
	for _, f := range logged {
		if model := modelSetting.FindStringSubmatch(f.setting); model != nil && !f.conflict {
			// A subagent without a model gets the chat's, which the user has chosen.
			f.Critical = slices.Contains([]string{"", "build", snapshot.DefaultAgent()}, model[1])
			f.Harmless = !f.Critical
			f.Text = lang.Sprintf("a model that is empty, or not written as provider/model, was skipped")
		}
		if f.setting != "" {
			f.Text += " at " + f.setting
		}
		if line := config.Line(f.Source, f.setting); line > 0 {
			f.Text = lang.Sprintf("%s (line %d)", f.Text, line)
		}
		faults = append(faults, f.Fault)
	}
	return faults
}

// concerns reports whether the source of a fault counts in a workspace. What is no file, such as
// a remote config, counts in all. V2 also rejects a file that is empty, which loses nothing.
func concerns(snapshot config.Snapshot, source string) bool {
	if slices.Contains(snapshot.Files, source) {
		return config.SaysSomething(source)
	}
	return !filepath.IsAbs(source) || slices.ContainsFunc(snapshot.Folders, func(folder string) bool {
		return strings.HasPrefix(source, folder+string(filepath.Separator))
	})
}

// explain adds what V2 has skipped of its config to a failure of V2's own, or returns nil.
func (b *backend) explain(ctx context.Context, dir string, refusal *acp.Error) error {
	if kind := schema.Read[schema.ErrorData](refusal.Data).Kind; kind == "" || kind == schema.WorkspaceError {
		return nil
	}
	if faults := strings.Join(b.skippedConfig(ctx, dir), "; "); faults != "" {
		return &opencode.ConfigError{Cause: lang.Errorf("%w. OpenCode skipped some of its config: %s", refusal, faults)}
	}
	return nil
}

// skippedConfig words the faults in the configs of dir. It is empty if they cannot be read.
func (b *backend) skippedConfig(ctx context.Context, dir string) (skipped []string) {
	faults, _ := b.Faults(ctx, dir)
	for _, fault := range faults {
		if !fault.Harmless && fault.Text != pluginFailed {
			skipped = append(skipped, censor.Line(fault.String()))
		}
	}
	return skipped
}

// pluginFailed is V2's message about a plugin. Those are told of by [backend.unsupported].
const pluginFailed = "failed to load plugin"

var logField = regexp.MustCompile(`(?:^| )([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)`)

var (
	// criticalSetting matches those that decide where a prompt goes, and what the model may do.
	criticalSetting = regexp.MustCompile(`^($|(model|small_model|providers?|(en|dis)abled_providers|` +
		`(experimental\.)?policies|permissions?|tools|agents?|mode|default_agent|plugins?)(\.|$))`)
	modelSetting = regexp.MustCompile(`^(?:small_model|model|(?:agents?|mode)\.(.*)\.model)$`)
)

// faultIn reads a line of V2's log, which is a list of key=value.
func faultIn(line string) (f loggedFault, ok bool) {
	if !strings.Contains(line, "level=WARN") {
		return f, false
	}
	fields := map[string]string{}
	for _, match := range logField.FindAllStringSubmatch(line, -1) {
		unquoted, _ := strconv.Unquote(match[2])
		fields[match[1]] = cmp.Or(unquoted, match[2])
	}
	message := fields["message"]
	f.Source = cmp.Or(fields["source"], fields["target"], fields["plugin.id"])
	f.Text = cmp.Or(fields["action"], message)
	f.setting = strings.TrimPrefix(strings.TrimPrefix(fields["path"], "$"), ".")
	switch fields["kind"] {
	case "invalid":
		f.Critical = criticalSetting.MatchString(f.setting)
	case "unsupported", "conflict":
		f.Harmless = true
		f.conflict = fields["kind"] == "conflict"
	}
	isRelevant := strings.Contains(message, "config") || strings.Contains(message, "plugin")
	return f, f.Source != "" && isRelevant && !strings.Contains(message, "plugin update")
}
