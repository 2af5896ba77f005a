// Package delegate hands research to a read-only agent while the chat goes on.
//
// A delegation is a [job], whose result is also saved as a Markdown file. The file is written before
// the job shows as over, and outlives it. What the chat has yet to be told is in the chat's record.
//
//	DATA/opencode/delegations/PROJECT/CHAT/ID.md
//
// The user reaches delegations through slash commands and the command line. The
// model reaches them through an MCP server, which the adapter itself serves.
package delegate

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/companion/job"
)

// Status is how far a delegation has come.
type Status string

// A delegation ends in one of the last four, which are the words in its file.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Complete  Status = "complete"
	Failed    Status = "error"
	Cancelled Status = "cancelled"
	TimedOut  Status = "timeout"
)

// Final reports whether the delegation is over.
func (s Status) Final() bool { return s != Queued && s != Running }

// Outcome completes a sentence about a delegation.
func (s Status) Outcome() string { return cmp.Or(outcomes[s], "is "+string(s)) }

var outcomes = map[Status]string{
	Queued: lang.Mark("is queued"), Running: lang.Mark("is running"), Complete: lang.Mark("is complete"),
	Failed: lang.Mark("has failed"), Cancelled: lang.Mark("was cancelled"), TimedOut: lang.Mark("has timed out"),
}

// label is [Status.Outcome] for the user, and not for a model.
func (s Status) label() string { return lang.Translate(s.Outcome()) }

// renamed has the job's states that a delegation's file spells differently.
var renamed = map[job.State]Status{job.Completed: Complete, job.Failed: Failed}

// Delegation is one piece of research. Its texts may be a model's.
type Delegation struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Summary string `json:"summary"`
	Agent   string `json:"agent"`
	Status  Status `json:"status"`
	// Error says why it failed or timed out.
	Error string `json:"error,omitempty"`
	// Partial marks an answer that is not whole, and StopReason is [run.Result.StopReason].
	Partial    bool   `json:"partial,omitempty"`
	StopReason string `json:"stopReason,omitempty"`
	// Chat is the session that asked, and Session the one that did the work.
	Chat    string `json:"chat"`
	Session string `json:"sessionId,omitempty"`
	// Unread marks a result that the chat's model has not fetched.
	Unread    bool      `json:"unread"`
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"ended,omitzero"`
	// File holds the result, once there is one.
	File string `json:"file,omitempty"`
	// Answer is the result, or as much as there is. Lists leave it out.
	Answer string `json:"answer,omitempty"`
}

func (d Delegation) isPartial() bool {
	return d.StopReason != "" || d.Status != Complete && d.Answer != ""
}

// Gist says in a line what came of it.
func (d Delegation) Gist() string { return cmp.Or(d.Error, d.Summary) }

// Scope says whose delegations are meant: a chat's, or else those of the project
// around Dir, or else everyone's.
type Scope struct{ Chat, Dir string }

const (
	adjectives = `agile amiable bold brave breezy bright brisk calm candid cheerful clever cosy curious daring deft
		eager
		earnest elegant fair fearless frank gentle glad graceful happy hardy hearty honest humble jolly keen kind
		lively loyal lucid lucky mellow merry mighty modest neat nimble noble patient playful plucky polite proud
		quick quiet ready serene sharp shy sincere sleek spry steady sturdy sunny swift tidy wise witty`
	colours = `amber aqua azure beige black blue bronze brown copper coral cream crimson cyan emerald golden green
		grey indigo ivory jade lilac lime maroon mauve navy ochre olive orange pink plum purple red
		ruby rust scarlet silver teal violet white yellow`
	animals = `alpaca badger bear beaver bison camel cheetah condor crane deer dingo dolphin dove eagle elk falcon
		ferret finch fox gazelle gecko giraffe goose hare hawk hedgehog heron horse ibis jaguar koala lark
		lemur leopard lion llama lynx magpie marten moose newt ocelot orca osprey otter owl panda panther
		parrot penguin puffin quail rabbit raven robin salmon seal swan tiger turtle walrus whale wolf zebra`
)

// newID returns an id like elegant-blue-tiger, which may be taken.
func newID() string { return anyOf(adjectives) + "-" + anyOf(colours) + "-" + anyOf(animals) }

func anyOf(list string) string {
	words := strings.Fields(list)
	return words[rand.N(len(words))]
}

// typedName returns an id or an agent's name without what is typed or pasted
// around one.
func typedName(typed string) string {
	return strings.Trim(typed, " \t\r\n\u00a0\ufeff\"'`“”‘’＂＇「」\u3000@")
}

func typedID(typed string) string {
	return strings.TrimSuffix(strings.ToLower(typedName(typed)), resultSuffix)
}
