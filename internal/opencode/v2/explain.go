package v2

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// V2 carries on without the parts of a config that it cannot use, perhaps with
// other models and permissions, and says so only in its log.

const (
	// logTail is how much of the log is searched. V2 repeats its faults there
	// whenever it reads a config.
	logTail = 128 << 10
	// skippedLimit is short because a prompt waits for what is only advice.
	skippedLimit = time.Second
)

// Explain adds what V2 has skipped of its config to a failure of V2's own.
func (d *driver) Explain(ctx context.Context, dir string, refusal *acp.Error) error {
	var data struct {
		ErrorName string `json:"errorName"`
	}
	if json.Unmarshal(refusal.Data, &data) != nil || data.ErrorName == "" {
		return refusal
	}
	if faults := d.SkippedConfig(ctx, dir); len(faults) > 0 {
		return lang.Errorf("%w. OpenCode skipped some of its config: %s", refusal, strings.Join(faults, "; "))
	}
	return refusal
}

// SkippedConfig is empty if the configs cannot be read in time.
func (d *driver) SkippedConfig(ctx context.Context, dir string) []string {
	if dir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, skippedLimit)
	defer cancel()
	faults, _ := config.Read(ctx, d.launcher.Workspace(d.cli, dir), d.faultsIn)
	return faults
}

func (d *driver) faultsIn(snapshot config.Snapshot) (faults []string) {
	logged := recentFaults(snapshot.Env)
	for _, document := range snapshot.Documents {
		if document.Fault != "" { // Our own reading comes sooner, and knows the line.
			faults = append(faults, config.Fault{Source: document.Path, Text: document.Fault}.String())
			continue
		}
		for _, f := range logged {
			if f.Source == document.Path && !f.Harmless && f.at.After(d.started) && unchangedSince(f.Source, f.at) {
				faults = append(faults, opencode.CensorLine(f.String()))
			}
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

func unchangedSince(path string, moment time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && !info.ModTime().After(moment)
}

// ReportFaults has V2 print its log on stderr.
func (rules) ReportFaults(options *opencode.Options, report func(config.Fault)) {
	options.Env = options.Env.With("OPENCODE_PRINT_LOGS", "1").With("OPENCODE_LOG_LEVEL", "WARN")
	options.Stderr = func(line string) {
		if logged, ok := faultIn(line); ok {
			report(logged.Fault)
		}
	}
}

type loggedFault struct {
	config.Fault
	at time.Time
}

func recentFaults(env environ.Env) (faults []loggedFault) {
	tail := readTail(filepath.Join(config.LogFolder(env), "opencode.log"), logTail)
	for line := range strings.Lines(string(tail)) {
		if fault, ok := faultIn(line); ok {
			faults = append(faults, fault)
		}
	}
	return faults
}

var logField = regexp.MustCompile(`(?:^| )([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)`)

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
	f.Harmless = fields["kind"] == "unsupported" || fields["kind"] == "conflict"
	f.at, _ = time.Parse(time.RFC3339, fields["timestamp"])
	if place := cmp.Or(fields["path"], "$"); place != "$" {
		f.Text += " at " + strings.TrimPrefix(place, "$.")
	}
	return f, f.Source != "" && (strings.Contains(message, "config") || strings.Contains(message, "plugin"))
}
