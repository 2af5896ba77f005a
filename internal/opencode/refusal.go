package opencode

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

const (
	mendLimit = 15 * time.Second
	// leftOut begins what the model gets in place of a piece.
	leftOut = "[Left out, because the provider refused a request with it: "
	// Filtered is the kind of failure of a turn that ended "refusal" without a word.
	Filtered = schema.StopRefusal
)

// Providers also answer 400 to what has nothing to do with the conversation, and only
// their words tell.
var (
	aboutAccount  = regexp.MustCompile(`(?i)credit|billing|balance|quota|usage limit|api.?key`)
	aboutMedia    = regexp.MustCompile(`(?i)image|pdf|media|vision|modal|\bfile|document`)
	aboutSettings = regexp.MustCompile(`(?i)parameter|temperature|effort|model.*(not found|not exist|not supported)|(invalid|unknown) model`)
	// saidOnce matches what Ora adds to one prompt, and never sends again.
	saidOnce = regexp.MustCompile(`(?s)<(available_skills\w*|ora_session_handoff)>.*?</(available_skills\w*|ora_session_handoff)>`)
)

// Piece is something that the model is sent of a prompt or of a tool's result.
type Piece struct {
	ID string `json:"id"`
	// Media is the type of an attachment, and "" for text.
	Media string `json:"media"`
	Text  string `json:"text"`
	// Tool is set for a piece of a tool's result.
	Tool bool `json:"tool"`
	// Fresh is set if the model has not replied to anything since.
	Fresh bool `json:"fresh"`
}

// A Mender changes what a session's model is sent of its conversation.
type Mender interface {
	// Refused returns the pieces of the latest request, if the provider refused it for its
	// content. Kind is OpenCode's name for the turn's error, or [Filtered].
	Refused(ctx context.Context, dir, session, kind string) ([]Piece, error)
	// Replace has the model get each piece's Text in its place from now on.
	Replace(ctx context.Context, dir, session string, pieces []Piece) error
}

// MendRefusals takes what a provider has refused out of the conversation. OpenCode (1.19.5,
// 2.2.5) would send it with every later prompt, and all would fail: anomalyco/opencode#21668.
func MendRefusals(m Mender) relay.Feature {
	return relay.Feature{Request: func(r *relay.Request) {
		if !r.IsPrompt() {
			return
		}
		turn := r.Session.Turn
		r.OnAnswer(func(answer *relay.Output) {
			if failure, failed := errors.AsType[*acp.Error](answer.Err()); failed {
				mend(m, answer, schema.Read[schema.ErrorData](failure.Data).Kind, failure.Message)
			} else if turn.Chunks == 0 && schema.Read[schema.TurnEnd](answer.Body()).StopReason == Filtered {
				mend(m, answer, Filtered, "")
			}
		})
	}}
}

func mend(m Mender, answer *relay.Output, kind, reason string) {
	if kind == "" || aboutAccount.MatchString(reason) {
		return
	}
	s, dir := answer.Session, answer.Session.Dir
	answer.Work(mendLimit, func(ctx context.Context) func() {
		pieces, err := m.Refused(ctx, dir, s.ID, kind)
		var names []string
		pieces = suspects(pieces, reason)
		for i, piece := range pieces {
			pieces[i].Text = piece.standIn()
			if line := "- " + lang.Text(piece.name()); !slices.Contains(names, line) {
				names = append(names, line)
			}
		}
		if names != nil {
			err = m.Replace(ctx, dir, s.ID, pieces)
		}
		if err != nil {
			s.Conn.Log.Warn("could not look for what the provider refused", "error", err)
		}
		if err != nil || names == nil {
			return nil
		}
		return func() {
			present.Notice(s, schema.StatusFailed, lang.Sprintf("Left out from now on"),
				lang.Sprintf("So that the chat can go on, the model is no longer sent:")+"\n"+strings.Join(names, "\n"))
		}
	})
}

// suspects returns as little as is likely to be the cause. Attachments come before text, and
// those that a model has taken before only if the reason or an earlier attempt points to them.
func suspects(pieces []Piece, reason string) []Piece {
	var freshMedia, oldMedia, freshText []Piece
	again := false
	for _, piece := range pieces {
		again = again || piece.Fresh && piece.isNote()
		switch {
		case piece.Media != "" && piece.Fresh:
			freshMedia = append(freshMedia, piece)
		case piece.Media != "":
			oldMedia = append(oldMedia, piece)
		case piece.Fresh && !piece.isNote() && piece.Text != strings.Join(saidOnce.FindAllString(piece.Text, -1), "\n"):
			freshText = append(freshText, piece)
		}
	}
	switch {
	case freshMedia != nil:
		return freshMedia
	case oldMedia != nil && (again || aboutMedia.MatchString(reason)):
		return oldMedia
	case aboutSettings.MatchString(reason):
		return nil
	}
	return freshText
}

func (p Piece) isNote() bool { return strings.HasPrefix(p.Text, leftOut) }

// name is an error, so that the model can have it in English and the user in their language.
func (p Piece) name() error {
	switch {
	case p.Media != "" && p.Tool:
		return lang.Errorf("a tool's attachment (%s)", p.Media)
	case p.Media != "":
		return lang.Errorf("an attachment (%s)", p.Media)
	case p.Tool:
		return lang.Errorf("the result of a tool that has run")
	}
	return lang.Errorf("the text of a prompt")
}

func (p Piece) standIn() string {
	return strings.Join(append([]string{leftOut + p.name().Error() + "]"}, saidOnce.FindAllString(p.Text, -1)...), "\n")
}
