package v1

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// aboutContent reports whether the provider, or V1's library for it, refused what it was sent.
func (f failure) aboutContent() bool {
	statuses := []int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusUnprocessableEntity,
	}
	return slices.Contains(statuses, f.Data.Status) || f.Name == "ContextOverflowError" ||
		strings.Contains(f.Data.Message, "functionality not supported")
}

// Refused implements [opencode.Backend]. A piece's id is its path below the session's messages.
func (b *backend) Refused(ctx context.Context, s opencode.Session, kind string) (pieces []opencode.Piece, err error) {
	messages, err := get[[]message](ctx, b.server, route(s.ID)+"/message", s.Dir)
	if len(messages) == 0 || kind != schema.StopRefusal && !messages[len(messages)-1].Info.Error.aboutContent() {
		return nil, err
	}
	fresh := true
	for _, m := range slices.Backward(messages[:len(messages)-1]) {
		if m.Info.Error.Name != "" || len(m.Parts) == 0 {
			continue // V1 does not send it.
		}
		for _, p := range m.Parts {
			piece := opencode.Piece{ID: m.Info.ID + "/part/" + p.ID, Tool: p.Type == "tool", Fresh: fresh}
			switch {
			case len(p.State.Attachments) > 0:
				piece.Media = p.State.Attachments[0].MIME
			case p.Type == "file" && p.MIME != "text/plain" && p.MIME != "application/x-directory":
				piece.Media = p.MIME
			case p.State.Output != "":
				piece.Text = p.State.Output
			case p.Type == "text" && m.Info.Role == "user" && !p.Ignored:
				piece.Text = p.Text
			default:
				continue
			}
			pieces = append(pieces, piece)
		}
		fresh = fresh && m.Info.Role == "user"
	}
	return pieces, nil
}

// Replace implements [opencode.Backend]. It changes the stored parts, and keeps what each was in its metadata.
func (b *backend) Replace(ctx context.Context, s opencode.Session, pieces []opencode.Piece) error {
	messages := route(s.ID) + "/message/"
	for _, piece := range pieces {
		message, id, _ := strings.Cut(piece.ID, "/part/")
		stored, err := get[json.RawMessage](ctx, b.server, messages+message, s.Dir)
		for p := range rawjson.Value(stored).Get("parts").Elements() {
			if p.Get("id").Text() != id {
				continue
			}
			part := rawjson.Encode(textPart{session.Part{Type: "text", Text: piece.Text}, id, s.ID, message})
			part = part.With(p, "metadata", replacedKey)
			if piece.Tool {
				part = p.With(p.Get("state"), "state", "metadata", replacedKey).
					With(rawjson.Encode(piece.Text), "state", "output").
					With(rawjson.Value("[]"), "state", "attachments")
			}
			err = b.server.Call(ctx, http.MethodPatch, messages+piece.ID, s.Dir, part, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const replacedKey = "ora-opencode.replaced"
