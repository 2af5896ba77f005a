package session

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// This file imports a session, and has what both generations' exports and imports share.

// NewID returns an id that sorts among OpenCode's own by its time.
func NewID(prefix string, unixMilli int64) string {
	return fmt.Sprintf("%s_%012x%s", prefix, unixMilli<<12&(1<<48-1), rand.Text()[:14])
}

// Times are those of a session or a message, in Unix milliseconds.
type Times struct {
	Created   int64 `json:"created"`
	Updated   int64 `json:"updated,omitempty"`
	Completed int64 `json:"completed,omitempty"`
}

// A Part is a piece of a message.
type Part struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Synthetic is set if OpenCode made it up.
	Synthetic bool `json:"synthetic,omitempty"`
}

// TextOf joins the text that was really said in a message's parts.
func TextOf(parts []Part) string {
	var texts []string
	for _, part := range parts {
		if part.Type == "text" && !part.Synthetic {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// SeekMember moves into an object, up to the value of name.
func SeekMember(stream *json.Decoder, name string) error {
	if _, err := stream.Token(); err != nil {
		return err
	}
	for {
		if key, err := stream.Token(); err != nil || key == name {
			return err
		}
		if err := stream.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
}

// ReadMessages reads a list of messages, and returns those that say something.
// It holds one at a time: tools' output and images make the list many times
// larger than its text.
func ReadMessages[M any](list *json.Decoder, convert func(M) opencode.Utterance) ([]opencode.Utterance, error) {
	if opening, err := list.Token(); opening != json.Delim('[') {
		return nil, errors.Join(lang.Errorf("OpenCode gave no list of messages"), err)
	}
	history := []opencode.Utterance{}
	for list.More() {
		var message M
		err := list.Decode(&message)
		// Another kind of message or part may use one of M's keys for another type.
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
			return nil, err
		}
		if said := convert(message); strings.TrimSpace(said.Text) != "" {
			history = append(history, said)
		}
	}
	_, err := list.Token() // More is also false where the list is cut short.
	return history, err
}

// Import makes a new session of c and returns its id. No model is asked.
func Import(ctx context.Context, l *opencode.Launcher, c opencode.Conversation) (string, error) {
	start := time.Now().Add(-time.Duration(len(c.Messages)) * time.Millisecond)
	id := NewSessionID(start)
	return id, ImportAs(ctx, l, c, id, start)
}

// NewSessionID returns an id for a session. It inverts the time, since sessions sort newest first.
func NewSessionID(at time.Time) string { return NewID("ses", ^at.UnixMilli()) }

// ImportAs is [Import] for a session whose id is settled.
func ImportAs(ctx context.Context, l *opencode.Launcher, c opencode.Conversation, id string, start time.Time) error {
	cli, err := l.Find(ctx)
	if err != nil {
		return err
	}
	generation := l.GenerationOf(cli)
	err = l.Run(ctx, cli, generation.Import(c, id, start), func(stdout io.Reader) error {
		output, err := io.ReadAll(stdout)
		if err == nil && !bytes.Contains(output, []byte(id)) {
			return lang.Errorf("it ended without naming the new session")
		}
		return err
	})
	if death, ok := errors.AsType[*opencode.ExitError](err); ok && generation.Database.Foreign.In(death.Stderr) {
		return lang.Errorf(
			"this OpenCode cannot open the history that a newer one made: name that one in ORA_OPENCODE_BIN")
	}
	if err != nil {
		return lang.Errorf("OpenCode %s did not import the session: %w", cli.Version, err)
	}
	return nil
}
