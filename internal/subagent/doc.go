// Package subagent gives subagents a voice: it turns what OpenCode reports about
// them, and about providers that are being retried, into lines and cards.
package subagent
