package fakecli

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// A session's file holds its cwd in a first step, and then its conversation.
func (a *agent) sessionFile(id string) string {
	return filepath.Join(a.fake.file("sessions"), filepath.Base(id))
}

func (a *agent) storesSessions() bool { return os.Getenv("OPENCODE_DB") != ":memory:" }

// Sessions returns the ids of the stored sessions. A launch with
// OPENCODE_DB=:memory: stores none.
func (f Fake) Sessions() []string {
	files, _ := os.ReadDir(f.file("sessions")) // absent until the first session
	var ids []string
	for _, file := range files {
		ids = append(ids, file.Name())
	}
	return ids
}

func (c *call) remember(s Step) {
	if c.cancel != nil && c.storesSessions() && !c.config.NoJournal {
		appendRecord(c.sessionFile(c.params.SessionID), s)
	}
}

// stored returns a session's cwd and conversation, or "" if there is none such.
func (a *agent) stored(id string) (cwd string, history []Step) {
	steps, _ := readRecords[Step](a.sessionFile(id))
	if len(steps) == 0 || steps[0].Kind != "cwd" {
		return "", nil
	}
	return steps[0].Text, steps[1:]
}

func (c *call) newSession() {
	switch {
	case c.params.Cwd == "" || c.params.MCPServers == nil:
		c.fail(invalidParams, "Invalid params: cwd and mcpServers are required")
		return
	case c.config.Shape == NoModels && c.config.isV2():
		c.reply("error", []byte(`{"code":-32603,"message":"Internal error: No models are available","data":{"errorName":"CatalogNotReady"}}`))
		return
	}
	c.params.SessionID = "ses_" + strings.ToLower(rand.Text())
	if c.storesSessions() {
		check(os.MkdirAll(c.fake.file("sessions"), 0o700))
		appendRecord(c.sessionFile(c.params.SessionID), Step{Kind: "cwd", Text: c.params.Cwd})
	}
	c.open(sessionResult{SessionID: c.params.SessionID})
	switch {
	case c.config.LaterModels == nil:
	case c.config.LaterGate == "":
		c.announceLaterModels()
	default:
		go func() {
			c.awaitGate(c.config.LaterGate)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.announceLaterModels()
		}()
	}
}

func (c *call) reopenSession() {
	switch cwd, history := c.stored(c.params.SessionID); {
	case cwd == "" && !c.config.isV2():
		c.reply("error", []byte(`{"code":-32603,"message":"Internal error: OpenCode service failure","data":{"service":"session"}}`))
	case cwd == "":
		c.failUnknownSession()
	case cwd != c.params.Cwd && c.config.isV2():
		c.fail(invalidParams, "Invalid params: the session belongs to another cwd")
	default:
		if c.Method == "session/load" {
			for _, step := range history {
				c.stream(step)
			}
		}
		c.open(sessionResult{})
	}
}

// open makes the session usable in this process, and answers with result and
// the session's options.
func (c *call) open(result sessionResult) {
	s := c.sessions[c.params.SessionID]
	if s == nil {
		s = newSession(c.config)
		c.sessions[c.params.SessionID] = s
	}
	if c.config.Shape == Legacy {
		result.Models = s.legacyModels()
	} else {
		result.ConfigOptions = s.configOptions()
	}
	c.answer(encode(result))

	names := c.config.Commands
	if names == nil {
		names = []string{"init", "review"}
	}
	commands := []schema.Command{}
	for _, name := range names {
		commands = append(commands, schema.Command{Name: name, Description: "Run " + name})
	}
	c.send(c.updateLine(`{"sessionUpdate":"available_commands_update","availableCommands":` + encode(commands) + `}`))
}

func (c *call) listSessions() {
	sessions := []sessionInfo{}
	for _, id := range c.fake.Sessions() {
		if cwd, _ := c.stored(id); cwd != "" && (c.params.Cwd == "" || c.params.Cwd == cwd) {
			sessions = append(sessions, sessionInfo{SessionID: id, Cwd: cwd, Title: "New session"})
		}
	}
	c.answer(`{"sessions":` + encode(sessions) + `}`)
}

func (c *call) closeSession() {
	c.cancelTurns()
	delete(c.sessions, c.params.SessionID)
	if cwd, _ := c.stored(c.params.SessionID); cwd != "" && c.Method == "session/delete" {
		check(os.Remove(c.sessionFile(c.params.SessionID)))
	}
	c.answer("{}")
}

func (c *call) failUnknownSession() {
	c.fail(invalidParams, "Invalid params: session not found: "+c.params.SessionID)
}
