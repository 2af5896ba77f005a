package v2

import (
	"context"
	"crypto/sha256"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// inquiry is the body of the requests in this file.
type inquiry struct {
	Session string `json:"sessionID"`
	Text    string `json:"text,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

func inquire[T any](ctx context.Context, b *backend, action string, body inquiry) (answer T, err error) {
	err = b.call(ctx, action, body, &answer)
	return answer, err
}

// Servers implements [opencode.Backend].
func (b *backend) Servers(ctx context.Context, s opencode.Session) ([]opencode.Server, error) {
	return inquire[[]opencode.Server](ctx, b, "/servers", inquiry{Session: s.ID})
}

// Sessions implements [opencode.Backend].
func (b *backend) Sessions(ctx context.Context, s opencode.Session, text string, limit int) ([]opencode.Stored, error) {
	return inquire[[]opencode.Stored](ctx, b, "/sessions", inquiry{s.ID, text, limit})
}

// Aside implements [opencode.Assistant].
func (b *backend) Aside(ctx context.Context, s opencode.Session, question string) (string, error) {
	return inquire[string](ctx, b, "/aside", inquiry{Session: s.ID, Text: question})
}

// Context implements [opencode.Assistant].
func (b *backend) Context(ctx context.Context, s opencode.Session) ([]opencode.Share, error) {
	return inquire[[]opencode.Share](ctx, b, "/context", inquiry{Session: s.ID})
}

// LogIn implements [opencode.Assistant].
func (b *backend) LogIn(ctx context.Context, s opencode.Session, server string) (string, error) {
	return inquire[string](ctx, b, "/login", inquiry{Session: s.ID, Text: server})
}

// offerSkills makes Ora's Skills the folder's own, where they have changed since the session's last prompt.
func (b *backend) offerSkills(ctx context.Context, t *tree, skills []opencode.Skill) {
	type offered struct {
		opencode.Skill
		Content string `json:"content"`
	}
	all := []offered{}
	for _, skill := range skills {
		if text := skill.Text(); text != "" {
			all = append(all, offered{skill, text})
		}
	}
	digest := sha256.Sum256(rawjson.Encode(all))
	if digest != t.skills && (len(all) > 0 || t.skills != [sha256.Size]byte{}) {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		// If this fails, the model still has Ora's list of them.
		if b.call(ctx, "/skills", map[string]any{"sessionID": t.ID, "skills": all}, nil) == nil {
			t.skills = digest
		}
	}
}
