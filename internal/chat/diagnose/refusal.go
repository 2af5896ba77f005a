package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// leftOut begins what the model gets in place of a piece.
const leftOut = "[Left out, because the provider refused a request with it: "

// Providers also answer 400 to what has nothing to do with the conversation, and only
// their words tell.
var (
	aboutKey      = regexp.MustCompile(`(?i)api.?key|密钥|令牌`)
	aboutMedia    = regexp.MustCompile(`(?i)image|pdf|media|vision|modal|\bfile|document`)
	aboutSettings = regexp.MustCompile(
		`(?i)parameter|temperature|effort|encrypted_content|model.*not supported|参数`)
	// saidOnce matches what Ora adds to one prompt, and never sends again.
	saidOnce = regexp.MustCompile(
		`(?s)<(available_skills\w*|ora_session_handoff)>.*?</(available_skills\w*|ora_session_handoff)>`)
)

// IsAboutAccount reports whether a provider's reason for a refusal has nothing to do with the conversation.
func IsAboutAccount(reason string) bool {
	return aboutBalance.MatchString(reason) || aboutKey.MatchString(reason)
}

// StandIns returns the pieces of a refused request that are to be left out, each with the text that
// takes its place, and a list of them for the user.
func StandIns(sent []opencode.Piece, reason string) (pieces []opencode.Piece, list []string) {
	for _, piece := range suspects(sent, reason) {
		if line := "- " + lang.Translate(nameOf(piece)) + mediaOf(piece); !slices.Contains(list, line) {
			list = append(list, line)
		}
		piece.Text = standIn(piece)
		pieces = append(pieces, piece)
	}
	return pieces, list
}

// suspects returns as little as is likely to be the cause. Attachments come before text, and
// those that a model has taken before only if the reason or an earlier attempt points to them.
func suspects(pieces []opencode.Piece, reason string) []opencode.Piece {
	var freshMedia, oldMedia, freshText []opencode.Piece
	again := false
	for _, piece := range pieces {
		again = again || piece.Fresh && isNote(piece)
		switch {
		case piece.Media != "" && piece.Fresh:
			freshMedia = append(freshMedia, piece)
		case piece.Media != "":
			oldMedia = append(oldMedia, piece)
		case piece.Fresh && !isNote(piece) && piece.Text != strings.Join(saidOnce.FindAllString(piece.Text, -1), "\n"):
			freshText = append(freshText, piece)
		}
	}
	switch {
	case freshMedia != nil:
		return freshMedia
	case oldMedia != nil && (again || aboutMedia.MatchString(reason)):
		return oldMedia
	case aboutSettings.MatchString(reason) || aboutModel.MatchString(reason) || isAboutOutputLimit(reason):
		return nil
	}
	return freshText
}

func isNote(p opencode.Piece) bool { return strings.HasPrefix(p.Text, leftOut) }

// nameOf is in English, for the model.
func nameOf(p opencode.Piece) string {
	switch {
	case p.Media != "" && p.Tool:
		return lang.Mark("a tool's attachment")
	case p.Media != "":
		return lang.Mark("an attachment")
	case p.Tool:
		return lang.Mark("the result of a tool that has run")
	}
	return lang.Mark("the text of a prompt")
}

func mediaOf(p opencode.Piece) string {
	if p.Media == "" {
		return ""
	}
	return " (" + p.Media + ")"
}

func standIn(p opencode.Piece) string {
	note := leftOut + nameOf(p) + mediaOf(p) + "]"
	return strings.Join(append([]string{note}, saidOnce.FindAllString(p.Text, -1)...), "\n")
}
