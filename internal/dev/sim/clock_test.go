package sim

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatWindsAndPausesTheInactivityClock(t *testing.T) {
	const (
		pending   = `{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","status":"pending"}`
		working   = `{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"in_progress"}`
		completed = `{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed"}`
		child     = `{"_meta":{"opencode/child-session":{}},`
		text      = `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"x"}}`
	)
	// One second passes before each update and after the last.
	for name, c := range map[string]struct {
		updates []string
		open    []Permission
		quiet   int // seconds
	}{
		"text":                  {updates: []string{text}, quiet: 1},
		"plan":                  {updates: []string{`{"sessionUpdate":"plan","entries":[]}`}, quiet: 1},
		"first pending":         {updates: []string{pending}, quiet: 1},
		"repeated pending":      {updates: []string{pending, pending}, quiet: 2},
		"update without status": {updates: []string{pending, `{"sessionUpdate":"tool_call_update","toolCallId":"c"}`}, quiet: 1},
		"tool in progress":      {updates: []string{pending, working}, quiet: 0},
		"tool finished":         {updates: []string{working, completed}, quiet: 1},
		"usage":                 {updates: []string{`{"sessionUpdate":"usage_update","used":1,"size":2}`}, quiet: 2},
		"session info":          {updates: []string{`{"sessionUpdate":"session_info_update"}`}, quiet: 2},
		"a child's work":        {updates: []string{child + text[1:], child + working[1:]}, quiet: 3},
		"open permission":       {open: []Permission{{}}, quiet: 0},
		"answered permission":   {open: []Permission{{Answer: "allow_once"}}, quiet: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &Running{cardIndex: map[string]int{}, busyTools: map[string]bool{}, turn: Turn{Permissions: c.open}}
				r.touch()
				for _, raw := range c.updates {
					time.Sleep(time.Second)
					update, err := parseUpdate(asObject([]byte(`{"sessionId":"s","update":` + raw + `}`)))
					if err != nil {
						t.Fatal(err)
					}
					r.apply(update)
				}
				time.Sleep(time.Second)
				if got := time.Since(r.quietSince()); got != time.Duration(c.quiet)*time.Second {
					t.Errorf("quiet for %v, want %d s", got, c.quiet)
				}
			})
		})
	}
}
