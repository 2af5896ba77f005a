// Package view shows a chat's events to one kind of client: Ora, an editor or a terminal. Only this
// package makes cards, and knows what each client can show.
package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
)

// View shows one session. Its methods run at the ordering point, apart from FitDiffs.
type View interface {
	Show(event.Event)
	// Address returns the params of a permission request as the client is to get them.
	Address(e *event.PermissionAsked, params rawjson.Value) rawjson.Value
	// FitDiffs may take a call's diffs out, before it is shown. It runs in the background.
	FitDiffs(*event.Call)
}

// Client is a kind of client.
type Client struct {
	// New returns the view of a session.
	New func(Screen) View
	// Unattended is set if a program reads the answers, and nobody may be watching.
	Unattended bool
	// ShowsHistory is set if it shows the history of a session that it loads, and lists sessions.
	ShowsHistory bool
	// HidesErrors is set if it shows no reason when a session cannot be opened or a model be chosen.
	HidesErrors bool
	// ShortMenu is set if it sends a command that its menu lacks, so that the menu can be short.
	ShortMenu bool
	// GrantsAll is set if it answers permission requests by itself, and shows no form. Its user is asked in words.
	GrantsAll bool
	// LogsIn is set if it can run a command that logs in.
	LogsIn bool
}

// Screen is where a view draws.
type Screen struct {
	State *event.State
	// Send gives the client a message.
	Send func(acp.Message)
	// Declares reports whether the client has a capability.
	Declares func(capability ...string) bool
	// HasText reports whether the model has said anything in this turn.
	HasText func() bool
	// IsReplaying reports whether OpenCode is telling the session's history.
	IsReplaying func() bool
}

// longestReason is in characters. Ora keeps 1,024 bytes of an error.
const longestReason = 400

// Reason returns a provider's words for a retry, on one short line.
func Reason(e *event.Retry) string {
	return cmp.Or(termtext.Brief(e.Message, longestReason), lang.Sprintf("it gave no reason"))
}

// Wait returns the time until a retry.
func Wait(e *event.Retry) time.Duration { return max(time.Until(e.Next), 0).Round(time.Second) }

func retryLine(e *event.Retry) string {
	text := lang.Sprintf("The provider failed: %s (attempt %d in %s)", Reason(e), e.Attempt, Wait(e))
	if e.Agent.IsSubagent() {
		return e.Agent.Label() + ": " + text
	}
	return text
}

func failureMarkdown(f *event.Failure) string {
	paragraphs := []string{wording.Prose(wording.Sentence(f.What))}
	if strings.Contains(f.Words, "\n") {
		paragraphs = append(paragraphs, wording.Block(f.Words))
	} else if f.Words != "" {
		paragraphs = append(paragraphs, "> "+wording.Plain(f.Words))
	}
	if f.Remedy != "" {
		paragraphs = append(paragraphs, wording.Prose(f.Remedy))
	}
	if f.Command != "" {
		paragraphs = append(paragraphs, wording.Block(f.Command))
	}
	return strings.Join(paragraphs, "\n\n")
}
