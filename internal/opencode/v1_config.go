package opencode

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const explainLimit = 5 * time.Second

// v1Config says why V1 cannot open a session in a workspace. Over ACP it only
// reports a "service failure"; its HTTP API names the file and the fault.
type v1Config struct {
	process *Process
	server  v1Server
	roster  *roster
}

func (v1Config) Wants() []string { return openingMethods() }

func (v1Config) FromClient(m acp.Message, link *acp.Link) { link.ToAgent(m) }

func (s v1Config) FromAgent(m acp.Message, link *acp.Link) {
	if m.Text("error", "data", "service") != "directory" {
		link.ToClient(m)
		return
	}
	s.process.spoiled.Store(true)
	dir := s.roster.setupOf(m).Get("cwd").Text()
	link.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, explainLimit)
		defer cancel()
		err := s.server.call(ctx, http.MethodGet, "/config", dir, nil, nil)
		if refusal, ok := errors.AsType[*v1Refusal](err); ok && refusal.body.Get("data", "path").IsString() {
			m = m.Fail(configFault(refusal.body.Get("data")))
		}
		link.ToClient(m)
	})
}

// configFault words V1's report as V1 does on stderr, less what it quotes.
func configFault(report rawjson.Value) error {
	lines := []string{report.Get("message").Text()}
	for issue := range report.Get("issues").Elements() {
		var path []string
		for step := range issue.Get("path").Elements() {
			path = append(path, strings.Trim(string(step), `"`))
		}
		lines = append(lines, "↳ "+issue.Get("message").Text()+" "+strings.Join(path, "."))
	}
	var faults []string
	var quotes censor
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		if fault := quotes.pass([]byte(line)); fault != "" {
			faults = append(faults, fault)
		}
	}
	return fmt.Errorf("OpenCode cannot use the config file %s. Mend it and try again. It said: %s",
		report.Get("path").Text(), clip(strings.Join(faults, "\n"), tailBytes))
}
