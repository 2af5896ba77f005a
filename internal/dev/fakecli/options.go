package fakecli

import (
	"cmp"
	"slices"
	"strings"
)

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
	models, effort := c.Models, "low"
	if len(models) == 0 {
		models = []string{"mock/m1", "mock/m2"}
	}
	model := cmp.Or(c.CurrentModel, models[0])
	if c.Shape == NoModels {
		models, model = nil, "unknown/unknown"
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
	s, id, value := c.sessions[c.params.SessionID], c.params.ConfigID, c.params.Value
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
