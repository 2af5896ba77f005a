package opencode

import (
	"cmp"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// FreeProvider hosts a few models for people without a login, and may keep what they send.
const FreeProvider = "opencode"

// Defaults is what `opencode run` goes by when it is given no model. `opencode acp` (1.19.5,
// 2.2.5) leaves the agent's model and variant out of account, and on 1.x takes a model's
// first variant: anomalyco/opencode#46311, anomalyco/opencode#41628.
type Defaults struct {
	// Agent is the one that was asked about, or else the default one.
	Agent string `json:"agent"`
	// Model and Variant are the agent's own, if it has any.
	Model   string `json:"model"`
	Variant string `json:"variant"`
	// Fallback is the model of an agent that has none.
	Fallback string `json:"fallback"`
	// Configured is set if that is named by a config, or was chosen in OpenCode's terminal.
	Configured bool `json:"-"`
	// Own is the best model of a provider that the user has a key or a login for, or "".
	Own string `json:"own"`
	// Keyless is set if the user has no key for [FreeProvider].
	Keyless bool `json:"keyless"`
	// Undecided is set for a session that has no model, and gets its agent's at each step.
	Undecided bool `json:"undecided"`
}

// ModelAmong returns the default model, or "" if that is not among the options. Left to itself,
// OpenCode (1.19.5, 2.2.5) may take a free model although the user has a provider of their own.
func (d Defaults) ModelAmong(options schema.Session) string {
	candidates := []string{d.Model, d.Fallback, d.Own}
	if !d.Configured && d.IsFree(d.Fallback) {
		candidates = []string{d.Model, d.Own, d.Fallback}
	}
	for _, model := range candidates {
		if slices.Contains(options.Option(schema.CategoryModel).Values(), model) {
			return model
		}
	}
	return ""
}

// IsFree reports whether a model is one of the free hosted ones.
func (d Defaults) IsFree(model string) bool { return d.Keyless && ProviderOf(model) == FreeProvider }

// Named returns the model that the user's config names for the agent, or "".
func (d Defaults) Named() string {
	if d.Configured {
		return cmp.Or(d.Model, d.Fallback)
	}
	return d.Model
}
