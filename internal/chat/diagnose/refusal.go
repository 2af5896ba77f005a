package diagnose

import (
	"net/http"
	"regexp"
	"strings"
)

// leftOut begins what the model gets in place of a piece of the conversation.
const leftOut = "[Left out, because the provider refused a request with it: "

var (
	aboutKey = regexp.MustCompile(`(?i)api.?key|密钥|无效的?令牌|令牌(无效|已?过期)`)
	// OpenCode (1.19.5, 2.2.5) takes these words, among others, for a conversation that it must have summarised.
	aboutOverflow = regexp.MustCompile(`(?i)context.(length|window|size)|prompt is too long|too many tokens`)
	// saidOnce matches what Ora adds to one prompt and never sends again, and OpenCode's summary of a conversation.
	saidOnce = regexp.MustCompile(
		`(?s)<(available_skills\w*|ora_session_handoff)>.*?</(available_skills\w*|ora_session_handoff)>` +
			`|^<conversation-checkpoint>.*?</summary>`)
)

// IsAboutAccount reports whether a provider's reason for a refusal has nothing to do with the conversation.
func IsAboutAccount(reason string) bool {
	return aboutBalance.MatchString(reason) || aboutKey.MatchString(reason)
}

// IsOverflow reports whether OpenCode answers a refusal by compacting the conversation.
func IsOverflow(status int, reason string) bool {
	return status == http.StatusRequestEntityTooLarge || aboutOverflow.MatchString(reason)
}

// StandIn returns what the model gets in place of something, whose text may be "".
func StandIn(what, text string) string {
	return strings.Join(append([]string{leftOut + what + "]"}, saidOnce.FindAllString(text, -1)...), "\n")
}

// IsStandIn reports whether text is one, or has nothing that one would leave out.
func IsStandIn(text string) bool {
	return strings.HasPrefix(text, leftOut) || strings.TrimSpace(saidOnce.ReplaceAllString(text, "")) == ""
}
