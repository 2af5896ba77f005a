package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// A Fault is something wrong with a config or a plugin.
type Fault struct {
	Source, Text string
	// Harmless is set if OpenCode only leaves out what it does not support.
	Harmless bool
	// Critical is set if, without that, a prompt might go to another provider or under other rules.
	Critical bool
}

func (f Fault) String() string { return f.Source + ": " + f.Text }

// Place returns a config's path with the line of a setting, as in "opencode.json:7".
func Place(path, setting string) string {
	if line := Line(path, setting); line > 0 {
		return fmt.Sprint(path, ":", line)
	}
	return path
}

// Line returns where a setting such as "provider.mock.options" is in a config file, or 0. A number
// among its keys stands for the member or the element at that index, as in OpenCode's reports.
func Line(path, setting string) int {
	file, err := readEditable(path)
	if err != nil {
		return 0
	}
	value := file.root
	for found := true; found && setting != ""; {
		value, setting, found = file.descend(value, setting)
	}
	if value.StartOffset == file.root.StartOffset {
		return 0
	}
	return bytes.Count(file.content[:value.StartOffset], []byte("\n")) + 1
}

// descend follows the first key of a setting, or stays at value. A key may have dots of its own, so the longest wins.
func (c editable) descend(value hujson.Value, setting string) (inner hujson.Value, rest string, found bool) {
	inner = value
	var values []hujson.Value
	switch container := value.Value.(type) {
	case *hujson.Array:
		values = container.Elements
	case *hujson.Object:
		for _, member := range container.Members {
			values = append(values, member.Value)
			after, matches := strings.CutPrefix(setting+".", rawjson.Value(c.source(member.Name)).Text()+".")
			if matches && (!found || len(after) <= len(rest)) {
				inner = member.Value
				rest = strings.TrimSuffix(after, ".")
				found = true
			}
		}
	}
	first, after, _ := strings.Cut(setting, ".")
	if i, err := strconv.Atoi(first); !found && err == nil && i >= 0 && i < len(values) {
		return values[i], after, true
	}
	return inner, rest, found
}

var (
	reportedFile    = regexp.MustCompile(`is invalid at (.+\.jsonc?)`)
	reportedSetting = regexp.MustCompile(`(?m)^↳ .* (\S+)$`)
)

// WithLines adds the lines to a report in which OpenCode names a setting after each "↳".
// With no file, it takes the one that the report names.
func WithLines(file, report string) string {
	if named := reportedFile.FindStringSubmatch(report); file == "" && named != nil {
		file = named[1]
	}
	return reportedSetting.ReplaceAllStringFunc(report, func(issue string) string {
		if line := Line(file, reportedSetting.FindStringSubmatch(issue)[1]); line > 0 {
			return lang.Sprintf("%s (line %d)", issue, line)
		}
		return issue
	})
}

// PermissionVariable holds rules that OpenCode 1.x puts on top of the config's.
const PermissionVariable = "OPENCODE_PERMISSION"

// PermissionFaults returns the fault of [PermissionVariable], if it has one.
func PermissionFaults(env environ.Env) []Fault {
	if rules := env.Get(PermissionVariable); rules != "" && !json.Valid([]byte(rules)) {
		return []Fault{{Source: PermissionVariable, Text: lang.Sprintf("it is not valid JSON"), Critical: true}}
	}
	return nil
}
