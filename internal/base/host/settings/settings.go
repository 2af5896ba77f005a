// Package settings resolves what the user has chosen, in Ora's form or in the
// environment, which wins.
package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Values are the settings in force.
type Values struct {
	// CLIPath is the only OpenCode to consider, or "".
	CLIPath string
	// Idle is how long the CLI may do nothing before it is stopped; 0 is for ever.
	Idle time.Duration
	// BackgroundAgents gives the model the delegation tools.
	BackgroundAgents bool
	// DelegationLimit is how long a delegation may work; 0 is for ever.
	DelegationLimit time.Duration
	// Stall is how long a turn may go on with nothing arriving; 0 is for ever.
	Stall time.Duration
	// ReviewModel is the reviewer of a review that names none, or "".
	ReviewModel string
	// AllowsAll lets Ora grant every permission. Other clients ask their users in any case.
	AllowsAll bool
	// Language is that of what we say to the user.
	Language lang.Language
	// ShellEnvironment gives OpenCode the variables of the user's login shell.
	ShellEnvironment bool
}

// The variables with which a worker process is given the settings that it needs.
const (
	StallVariable    = "ORA_OPENCODE_STALL_MINUTES"
	LanguageVariable = "ORA_OPENCODE_LANGUAGE"
)

// Resolve combines the environment with Ora's store.json, which may be nil. A
// value that cannot be used is reported and passed over, so the Values always
// can be.
func Resolve(env environ.Env, store []byte) (Values, error) {
	values := Values{Idle: 10 * time.Minute, DelegationLimit: 15 * time.Minute, Stall: 10 * time.Minute}
	values.ShellEnvironment = true
	language := func(text string) (lang.Language, error) { return lang.Parse(bare(text), env.Get) }
	values.Language, _ = language("auto")
	var faults []error
	var saved struct{ Values map[string]json.RawMessage }
	store = bytes.TrimPrefix(store, []byte("\ufeff"))
	if len(store) > 0 {
		if err := json.Unmarshal(store, &saved); err != nil {
			faults = append(faults, fmt.Errorf("the saved settings are damaged: %w", err))
		}
	}
	for _, setting := range []struct {
		id, variable string
		set          func(string) error
	}{
		{"cliPath", "ORA_OPENCODE_BIN", func(text string) error { values.CLIPath = env.TypedPath(text); return nil }},
		{"idleMinutes", "ORA_OPENCODE_IDLE_MINUTES", into(&values.Idle, Minutes)},
		{"backgroundAgents", "ORA_OPENCODE_BACKGROUND_AGENTS", into(&values.BackgroundAgents, Switch)},
		{"delegationMinutes", "ORA_OPENCODE_DELEGATION_MINUTES", into(&values.DelegationLimit, Minutes)},
		{"stallMinutes", StallVariable, into(&values.Stall, Minutes)},
		{
			"reviewModel", "ORA_OPENCODE_REVIEW_MODEL", func(text string) error {
				values.ReviewModel = bare(text)
				return nil
			},
		},
		{"permissions", "ORA_OPENCODE_PERMISSIONS", into(&values.AllowsAll, allowsAll)},
		{"shellEnvironment", "ORA_OPENCODE_SHELL_ENVIRONMENT", into(&values.ShellEnvironment, Switch)},
		{"language", LanguageVariable, into(&values.Language, language)},
	} {
		for _, source := range [][2]string{
			{"the setting " + setting.id, textOf(rawjson.Value(saved.Values[setting.id]))},
			{setting.variable, env.Get(setting.variable)},
		} {
			if name, text := source[0], source[1]; strings.TrimSpace(text) != "" {
				if err := setting.set(text); err != nil {
					faults = append(faults, fmt.Errorf("%s is ignored: %w", name, err))
				}
			}
		}
	}
	return values, errors.Join(faults...)
}

// Minutes reads a number of minutes, which may have a fraction.
func Minutes(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * 60 // well short of overflowing a Duration
	minutes, err := strconv.ParseFloat(bare(text), 64)
	if usable := err == nil && minutes >= 0; !usable {
		return 0, fmt.Errorf("%q is not a number of minutes, such as 10 or 0.5", text)
	}
	return time.Duration(min(minutes, century) * float64(time.Minute)), nil
}

// Switch reads on or off, in any of the usual spellings.
func Switch(text string) (bool, error) {
	switch strings.ToLower(bare(text)) {
	case "1", "true", "on", "yes":
		return true, nil
	case "0", "false", "off", "no":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither on nor off", text)
}

func allowsAll(text string) (bool, error) {
	switch strings.ToLower(bare(text)) {
	case "allow":
		return true, nil
	case "ask":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither ask nor allow", text)
}

func bare(text string) string { return strings.Trim(width.Fold.String(text), " \t\r\n\"'“”‘’") }

func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err == nil {
			*target = value
		}
		return err
	}
}

func textOf(value rawjson.Value) string {
	if value.IsString() || value.IsNull() {
		return value.Text()
	}
	return string(value)
}
