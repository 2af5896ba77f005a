package doctor_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// run runs the adapter, checks its status and that it says each of words, and
// returns its stdout.
func (p *patient) run(status int, args []string, words ...string) string {
	p.t.Helper()
	command := proctree.Command{Path: testenv.Double(p.t, testenv.Adapter), Args: args, Dir: p.Workspace, Env: p.Env}
	stdout, stderr, exit, err := proctree.Output(testenv.Context(p.t), proctree.Local{}, command)
	testenv.Check(p.t, err)
	said := string(stdout) + string(stderr)
	if exit.Code != status {
		p.t.Errorf("%q ended with %v, want %d:\n%s", args, exit, status, said)
	}
	for _, word := range words {
		if !strings.Contains(said, word) {
			p.t.Errorf("%q does not say %q:\n%s", args, word, said)
		}
	}
	return string(stdout)
}

func TestModelsCommand(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{Version: fakecli.V2, Models: []string{"a/\x1b[2Jone", "b/two"}, CurrentModel: "b/two"}))
	if table := p.run(0, []string{"models"}, "  a/one", "\n* b/two"); strings.Contains(table, "\x1b") {
		t.Errorf("an escape code got through: %q", table)
	}
	p.run(0, []string{"models", ` "~" `, "--json"}, `"models": [`, `"id": "b/two"`, `"displayName"`, `"default": true`)
	if left := (fakecli.Fake{Path: p.cli}).Sessions(); len(left) > 0 {
		t.Errorf("sessions are left: %q", left)
	}
	p.run(2, []string{"models", "absent"}, `no folder "absent"`)

	newPatient(t, fake(t, fakecli.Config{Shape: fakecli.NoModels})).run(0, []string{"models", "--json"}, `"models": []`, "doctor")
	newPatient(t, p.Root).run(1, []string{"models"}, "not found", "doctor")
}

func TestDoctorCommand(t *testing.T) {
	p := newPatient(t, fake(t, fakecli.Config{}))
	p.run(0, []string{"doctor"}, "ok       binary       OpenCode "+fakecli.V1)

	p.Write("opencode.json", "{")
	p.run(1, []string{"doctor"}, "failed   config", "To mend: ")
	var report struct {
		OK     *bool
		Checks []map[string]any
	}
	testenv.Check(t, json.Unmarshal([]byte(p.run(1, []string{"doctor", p.Workspace, "--json"})), &report))
	if config := report.Checks[1]; *report.OK || config["name"] != "config" || config["status"] != "failed" || config["mend"] == nil {
		t.Errorf("got %+v", report)
	}
}
