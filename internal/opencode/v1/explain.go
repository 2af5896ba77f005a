package v1

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

const explainLimit = 5 * time.Second

// configReport is the body of the HTTP API's refusal of a broken config.
type configReport struct {
	Data struct {
		Path    string `json:"path"`
		Message string `json:"message"`
		Issues  []struct {
			Path    []any  `json:"path"` // keys and indexes
			Message string `json:"message"`
		} `json:"issues"`
	} `json:"data"`
}

// explain asks the HTTP API, which names the broken file and its fault, or returns nil. Over ACP
// there is only a "service failure".
func (b *backend) explain(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, explainLimit)
	defer cancel()
	var report configReport
	failure, ok := errors.AsType[*live.StatusError](b.server.Call(ctx, http.MethodGet, "/config", dir, nil, nil))
	if ok {
		_ = json.Unmarshal(failure.Body, &report) // Any other failure has no path.
	}
	if report.Data.Path == "" {
		return nil
	}
	// This is the form that V1 uses on stderr, from which the censor knows what to hide.
	lines := []string{report.Data.Message}
	for _, issue := range report.Data.Issues {
		var path []string
		for _, step := range issue.Path {
			path = append(path, fmt.Sprint(step))
		}
		lines = append(lines, "↳ "+issue.Message+" "+strings.Join(path, "."))
	}
	said := config.WithLines(report.Data.Path, censor.Text(strings.Join(slices.Compact(lines), "\n")))
	return &opencode.ConfigError{Cause: lang.Errorf(
		"OpenCode cannot use the config file %s. Mend it and try again. It said: %s", report.Data.Path, said)}
}

// Faults has little to find, since V1 refuses most broken configs.
func (b *backend) Faults(ctx context.Context, dir string) ([]config.Fault, error) {
	return opencode.ReadConfig(ctx, b.Launcher, dir, func(s config.Snapshot) []config.Fault {
		_, faults := s.AgentFiles()
		return append(faults, config.PermissionFaults(s.Env)...)
	})
}
