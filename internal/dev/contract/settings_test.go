package contract_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestTheSettingsForm(t *testing.T) {
	type form struct {
		Settings map[string]struct {
			Type    string
			Default json.RawMessage
		}
	}
	var offered []string
	for key, setting := range decode[form](t, read(t, testenv.Checkout(t), "assets", "config.json")).Settings {
		offered = append(offered, strings.TrimSuffix(fmt.Sprintf("%s %s = %s", key, setting.Type, setting.Default), " = "))
	}
	wantPromised(t, "settings", offered)
}

func TestSettingsTakeEffectFromVariables(t *testing.T) {
	u := newUser(t)
	u.Setenv("ORA_OPENCODE_BIN", u.fake.Path)
	u.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.005")
	u.Setenv("ORA_OPENCODE_BACKGROUND_AGENTS", "on")
	u.Setenv("ORA_OPENCODE_DELEGATION_MINUTES", "7")
	u.wantSettingsInForce()
}

func TestSettingsTakeEffectFromTheForm(t *testing.T) {
	u := newUser(t)
	u.Env = u.Env.Without("ORA_OPENCODE_BIN")
	u.Host.Storage = sim.Settings(map[string]any{
		"cliPath": u.fake.Path, "idleMinutes": 0.005, "backgroundAgents": true, "delegationMinutes": 7,
	})
	// If the form comes late, the adapter starts without it. It must then find no
	// other OpenCode, so that the start fails and can be tried again.
	u.Setenv("PATH", t.TempDir())
	u.wantSettingsInForce()
}

// wantSettingsInForce looks for the effect of each of the four settings.
func (u *user) wantSettingsInForce() {
	t := u.t
	ora := u.Launch()
	testenv.Eventually(t, "the agent starts", func() bool { return ora.StartAgent(testenv.Context(t)) == nil || !ora.Running() })
	testenv.Check(t, ora.Initialize(testenv.Context(t)))
	chat := ora.Chat()

	launches, err := u.fake.ACPLaunches()
	if err != nil || len(launches) == 0 {
		t.Fatalf("the CLI that was named has not run (%v)", err)
	}
	servers := 0
	for _, launch := range launches {
		for _, m := range launch.Received {
			if m.Method == "session/new" {
				servers += len(decode[struct{ MCPServers []any }](t, string(m.Params)).MCPServers)
			}
		}
	}
	if servers == 0 {
		t.Error("the model was not given the server with the delegation tools")
	}

	chat.Say("/delegate look around")
	list := decode[struct{ Delegations []struct{ ID string } }](t, u.run(0, "delegations", "--all", "--json")).Delegations
	if len(list) != 1 {
		t.Fatalf("the delegations are %v, want one", list)
	}
	u.run(0, "delegations", list[0].ID, "--wait")
	u.awaitWorkers()
	if limit := decode[struct {
		Data struct{ Timeout time.Duration }
	}](t, read(t, u.state("jobs", list[0].ID, "job.json"))).Data.Timeout; limit != 7*time.Minute {
		t.Errorf("the delegation's limit is %v, want 7m", limit)
	}

	testenv.Eventually(t, "the idle CLI is stopped", func() bool { return !fakecli.Alive(launches[0].PID) })
}

func TestTheStateFolderCanBeMoved(t *testing.T) {
	u := newUser(t)
	moved := filepath.Join(u.Root, "moved")
	u.Setenv("ORA_OPENCODE_STATE_DIR", moved)
	u.run(0, "setup", "--gate", "on")
	wantAll(t, "gate.json", read(t, moved, "claude-code", "gate.json"), `{"format": 1, "data": {"on": true}}`)
	if _, err := os.Stat(u.state()); err == nil {
		t.Error("the usual folder was made too")
	}
}

func TestTheSubagentReportersVariables(t *testing.T) {
	u := newUser(t)
	u.configure(eventfulTurn())
	file := filepath.Join(u.Root, "subagents.jsonl")
	u.Setenv("SUBAGENT_REPORTER_ENABLED", "on")
	u.Setenv("SUBAGENT_REPORTER_FORMAT", "json")
	u.Setenv("SUBAGENT_REPORTER_OUT", file)
	u.run(0, "run", "--allow-all", "go")
	first, _, _ := strings.Cut(read(t, file), "\n")
	wantAll(t, "the first line", first, `{"type": "subagent", "agent": "Explore", "sessionId": "ses_child"}`)
}
