package opencode

import (
	"cmp"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// Usage is what a session or an answer has cost. The cost is in dollars.
type Usage struct {
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int `json:"input"`
		Output    int `json:"output"`
		Reasoning int `json:"reasoning"`
		Cache     struct {
			Read  int `json:"read"`
			Write int `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// InACP returns the tokens as ACP counts them.
func (u Usage) InACP() schema.Usage {
	t := u.Tokens
	return schema.Usage{
		Input: t.Input, Output: t.Output, Thought: t.Reasoning, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write,
		Total: t.Input + t.Output + t.Reasoning + t.Cache.Read + t.Cache.Write, Cost: u.Cost,
	}
}

// Spending is what a session and its subagents have cost.
type Spending struct {
	// Sessions has the total of each.
	Sessions []Usage `json:"sessions"`
	// Requests has at least those of the last turn, which began at Prompted, in Unix milliseconds.
	Requests []Charge `json:"requests"`
	Prompted int64    `json:"prompted"`
}

// Charge is one request to a model. Those of one session are in order.
type Charge struct {
	Usage
	Model   string `json:"model"`
	Created int64  `json:"created"`
	// Subagent is set unless it is the session's own, and Summary if it was a compaction.
	Subagent bool `json:"subagent"`
	Summary  bool `json:"summary"`
}

// Limits are a model's, in tokens. One that is unknown is 0.
type Limits struct {
	Context int `json:"context"`
	Input   int `json:"input"`
	Output  int `json:"output"`
}

// assumedContext is for a model whose context OpenCode does not know.
const assumedContext = 64_000

// Window returns the context to reckon with.
func (l Limits) Window() int { return cmp.Or(l.Context, assumedContext) }
