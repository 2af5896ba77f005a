package fakecli

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
		c.reply("error",
			[]byte(
				`{"code":-32603,"message":"Internal error: No models are available",`+
					`"data":{"errorName":"CatalogNotReady"}}`))
		return
	}
	c.params.SessionID = "ses_" + strings.ToLower(rand.Text())
	if c.storesSessions() {
		check(os.MkdirAll(c.fake.file("sessions"), 0o700))
		appendRecord(c.sessionFile(c.params.SessionID), Step{Kind: "cwd", Text: c.params.Cwd})
	}
	c.open()
}

func (c *call) reopenSession() {
	switch cwd, history := c.stored(c.params.SessionID); {
	case cwd == "" && !c.config.isV2():
		c.reply("error",
			[]byte(`{"code":-32603,"message":"Internal error: OpenCode service failure","data":{"service":"session"}}`))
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
		c.open()
	}
}

// open makes the session usable in this process, and announces its options and commands.
func (c *call) open() {
	id := c.params.SessionID
	if c.sessions[id] == nil {
		c.sessions[id] = newSession(c.config)
	}
	result := `{"configOptions":` + encode(c.sessions[id])
	if c.Method == "session/new" {
		result += `,"sessionId":` + encode(id)
	}
	c.answer(result + "}")
	c.send(c.updateLine(`{"sessionUpdate":"available_commands_update","availableCommands":` +
		`[{"name":"init","description":"Run init"},{"name":"review","description":"Run review"}]}`))
}

func (c *call) listSessions() {
	var sessions []string
	for _, id := range c.fake.Sessions() {
		if cwd, _ := c.stored(id); cwd != "" && (c.params.Cwd == "" || c.params.Cwd == cwd) {
			sessions = append(sessions, `{"cwd":`+encode(cwd)+`,"sessionId":`+encode(id)+`,"title":"New session"}`)
		}
	}
	c.answer(`{"sessions":[` + strings.Join(sessions, ",") + `]}`)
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

// A session is the options of one that is open in this process. agent.mu guards it.
type session []option

type option struct {
	Category string   `json:"category"`
	Current  string   `json:"currentValue"`
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Choices  []choice `json:"options"`
	Type     string   `json:"type"`
}

type choice struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// choiceOf names a value after itself in capitals, so that a test can tell a
// name from an id.
func choiceOf(value string) choice { return choice{strings.ToUpper(value), value} }

func newSession(c Config) session {
	models := c.Models
	effort := "low"
	if len(models) == 0 {
		models = []string{"mock/m1", "mock/m2"}
	}
	model := cmp.Or(c.CurrentModel, models[0])
	if c.Shape == NoModels {
		models = nil
		model = "unknown/unknown"
	}
	if c.isV2() {
		effort = "default"
	}
	return session{
		newOption("model", "Model", "model", model, models),
		newOption("effort", "Effort", "thought_level", effort, []string{"low", "high", "default"}),
		newOption("mode", "Session Mode", "mode", "build", append([]string{"build", "plan"}, c.Modes...)),
	}
}

func newOption(id, name, category, current string, values []string) option {
	o := option{ID: id, Name: name, Category: category, Type: "select", Current: current, Choices: []choice{}}
	for _, value := range values {
		o.Choices = append(o.Choices, choiceOf(value))
	}
	return o
}

func (c *call) setOption() {
	s := c.sessions[c.params.SessionID]
	id := c.params.ConfigID
	value := c.params.Value
	switch i := slices.IndexFunc(s, func(o option) bool { return o.ID == id }); {
	case s == nil:
		c.failUnknownSession()
	case i < 0 || !slices.Contains(s[i].Choices, choiceOf(value)):
		c.fail(invalidParams, "Invalid params: "+id+" not found: "+value)
	default:
		s[i].Current = value
		c.answer(`{"configOptions":` + encode(s) + `}`)
	}
}

func (c *call) describeOptions() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var values []string
	for _, o := range c.sessions[c.params.SessionID] {
		values = append(values, o.Current)
	}
	return strings.Join(values, " ")
}
