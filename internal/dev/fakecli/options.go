package fakecli

import (
	"cmp"
	"slices"
	"strings"
)

// session is what a process knows of an open session. agent.mu guards it.
type session struct {
	grouped bool
	choices map[string][]string // by option id
	current map[string]string
}

func newSession(c Config) *session {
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
	return &session{
		grouped: c.Shape == Grouped,
		choices: map[string][]string{"model": models, "effort": {"low", "high", "default"}, "mode": append([]string{"build", "plan"}, c.Modes...)},
		current: map[string]string{"model": model, "effort": effort, "mode": "build"},
	}
}

func (s *session) configOptions() []configOption {
	option := func(id, name, category string) configOption {
		return configOption{ID: id, Name: name, Category: category, Type: "select", CurrentValue: s.current[id], Options: labelled(s.choices[id])}
	}
	model := option("model", "Model", "model")
	if s.grouped {
		model.Options = byProvider(model.Options)
	}
	return []configOption{model, option("effort", "Effort", "thought_level"), option("mode", "Session Mode", "mode")}
}

func (s *session) legacyModels() *legacyModels {
	models := labelled(s.choices["model"])
	for i, model := range models {
		models[i] = choice{ModelID: model.Value, Name: model.Name}
	}
	return &legacyModels{Available: models, Current: s.current["model"]}
}

// labelled names each value after itself in capitals, so that a test can tell
// a name from an id.
func labelled(values []string) []choice {
	choices := []choice{}
	for _, value := range values {
		choices = append(choices, choice{Value: value, Name: strings.ToUpper(value)})
	}
	return choices
}

func byProvider(models []choice) []choice {
	groups := []choice{}
	for _, model := range models {
		provider, _, _ := strings.Cut(model.Value, "/")
		if i := slices.IndexFunc(groups, func(g choice) bool { return g.Group == provider }); i >= 0 {
			groups[i].Options = append(groups[i].Options, model)
		} else {
			groups = append(groups, choice{Group: provider, Name: strings.ToUpper(provider), Options: []choice{model}})
		}
	}
	return groups
}

func (c *call) setOption(id, value string) {
	switch s := c.sessions[c.params.SessionID]; {
	case s == nil:
		c.failUnknownSession()
	case !slices.Contains(s.choices[id], value):
		c.fail(invalidParams, "Invalid params: "+id+" not found: "+value)
	default:
		s.current[id] = value
		var result sessionResult
		if c.Method == "session/set_config_option" {
			result.ConfigOptions = s.configOptions()
		}
		c.answer(encode(result))
	}
}

// announceLaterModels needs c.mu held.
func (c *call) announceLaterModels() {
	s, models := c.sessions[c.params.SessionID], c.config.LaterModels
	if s == nil {
		return
	}
	s.choices["model"] = models
	if len(models) > 0 && !slices.Contains(models, s.current["model"]) {
		s.current["model"] = models[0]
	}
	c.send(c.updateLine(`{"sessionUpdate":"config_option_update","configOptions":` + encode(s.configOptions()) + `}`))
}

func (c *call) describeOptions() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[c.params.SessionID]; s != nil {
		return s.current["model"] + " " + s.current["effort"] + " " + s.current["mode"]
	}
	return ""
}
