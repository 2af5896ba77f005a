// Package diagnose says why a turn has failed, and what may be done about it.
package diagnose

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// internalError is what OpenCode puts before a reason.
	internalError = "Internal error"
	// saidMark parts our words from OpenCode's in an error that has come as text.
	saidMark = " It said: "
	// longestWords is in characters.
	longestWords = 1000
	// connectAttempts take some 6 s, in which a local server may restart.
	connectAttempts = 3
)

// Hints may help the user with a failure. Any may be empty.
type Hints struct {
	// Login is the command that logs in, and Origin is where the provider was looked for.
	Login, Origin string
	// Empty has the variables that the config uses, and that are empty.
	Empty []string
}

// Failure describes the answer to a prompt, or returns nil if there is nothing to say. Cause is why we, and
// not OpenCode, have failed it, or nil.
func (h Hints) Failure(answer acp.Message, cause error, model string) *event.Failure {
	err, failed := errors.AsType[*acp.Error](answer.Err())
	// After silence and these words Ora rebuilds the chat, which is what a lost one needs.
	if !failed || err.Message == relay.NotFound {
		return nil
	}
	f := describe(err, cause, model, h.Login)
	if f.Kind == event.WrongAddress && h.Origin != "" {
		f.What += " (" + wording.Code(termtext.Line(h.Origin)) + ")"
	}
	isAboutKey := f.Kind == event.BadLogin || aboutKey.MatchString(f.Words)
	isAboutAddress := f.Kind == event.WrongAddress || strings.Contains(f.Words, "URL")
	if h.Empty != nil && f.Words != "" && (isAboutKey || isAboutAddress) {
		f.Remedy = lang.Sprintf("OpenCode's config uses variables that are empty: %s. "+
			"Export them in your shell's profile, and restart Ora.", wording.Code(strings.Join(h.Empty, ", "))) +
			"\n\n" + f.Remedy
	}
	return f
}

func describe(err *acp.Error, cause error, model, login string) *event.Failure {
	if failure, known := errors.AsType[*event.Failure](cause); known {
		return failure
	}
	if death, died := errors.AsType[*opencode.ExitError](cause); died {
		return death.Explain()
	}

	words := termtext.Brief(stackFrame.ReplaceAllString(strings.TrimPrefix(err.Message, internalError+": "), ""),
		longestWords)
	switch data := schema.Read[schema.ErrorData](err.Data); {
	case data.NoModel:
		return event.NoModel(login)
	case err.Code == schema.CodeAuthRequired || data.Status == http.StatusUnauthorized:
		if aboutBalance.MatchString(words) { // Relays keep a balance for each key, and refuse the key when it is spent.
			return providerFailure(named(model), http.StatusPaymentRequired, words)
		}
		return &event.Failure{
			Kind:    event.BadLogin,
			What:    lang.Sprintf("there is no valid login for %s", named(model)),
			Words:   words,
			Remedy:  lang.Sprintf("Log in with this command in a terminal, then send your message again:"),
			Command: login,
		}
	case data.Kind != "" && data.Kind != schema.WorkspaceError || strings.HasPrefix(err.Message, internalError):
		return providerFailure(named(model), data.Status, words)
	default:
		ours := cmp.Or(data.Words, lang.Text(cmp.Or(cause, errors.New(err.Message))))
		what, said, _ := strings.Cut(secret.Redact(ours), saidMark)
		return &event.Failure{What: termtext.Brief(what, longestWords), Words: said}
	}
}

var stackFrame = regexp.MustCompile(`(?m)^\s+at .*$`)

// Providers agree on few statuses, so their words count too.
var (
	aboutBalance = regexp.MustCompile(`(?i)credit|billing|balance\b|quota|usage limit|余额|额度|配额|欠费`)
	aboutRate    = regexp.MustCompile(`(?i)rate.?limit`)
	aboutModel   = regexp.MustCompile(
		`(?i)model.*(not.?found|not exist|unavailable|not available)|(invalid|unknown|no such) model|模型.*(不存在|不可用)`)
	aboutContext = regexp.MustCompile(`(?i)context (length|window|size)|too (long|large)|too many tokens|上下文|[过超]长`)
	// These are names from the protocols, which read the same in any language.
	aboutOutputLimit = regexp.MustCompile(`(?i)\bmax_?(completion_|output_?)?tokens\b`)
	closedPort       = regexp.MustCompile(`(?i)ECONNREFUSED|ConnectionRefused|Unable to connect`)
)

// IsUnconnected reports whether a failure is for want of a connection, as opposed to a provider's answer.
func IsUnconnected(f *event.Failure) bool {
	return f.Kind == event.WrongAddress && (f.Words == "" || closedPort.MatchString(f.Words))
}

// Retried describes a failure after which OpenCode would try again. Words are its reason.
func Retried(model, words string) *event.Failure {
	return cmp.Or(Unreachable(model, connectAttempts+1, words), providerFailure(named(model), 0, words))
}

func providerFailure(model string, status int, words string) *event.Failure {
	f := &event.Failure{Words: words}
	if status == http.StatusRequestEntityTooLarge || aboutContext.MatchString(words) && !IsAboutOutputLimit(words) {
		f.Kind = event.TooLong
	}
	switch {
	case status == http.StatusPaymentRequired || status == http.StatusTooManyRequests ||
		aboutBalance.MatchString(words) || aboutRate.MatchString(words):
		f.What = lang.Sprintf("your account has reached a limit for %s", model)
		f.Remedy = lang.Sprintf("Check your plan with the provider, try again later, or choose another model.")
	case IsAboutOutputLimit(words):
		f.What = lang.Sprintf("the provider does not allow answers as long as OpenCode asks for")
		f.Remedy = lang.Sprintf("Lower `limit.output` for %s in OpenCode's config.", model)
	case aboutModel.MatchString(words):
		f.What = lang.Sprintf("the model was not found")
		f.Remedy = lang.Sprintf("Choose another model, or correct its name in OpenCode's config.")
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		f.Kind = event.WrongAddress
		f.What = lang.Sprintf("the provider has nothing at the address for %s", model)
		f.Remedy = lang.Sprintf(
			"Check its `baseURL` in OpenCode's config, which usually ends in `/v1`, and the model's name.")
	case status == http.StatusForbidden:
		f.What = lang.Sprintf("the provider does not let you use %s", model)
		f.Remedy = lang.Sprintf("Check your account's access to it, or choose another model.")
	case f.Kind == event.TooLong:
		f.What = lang.Sprintf("the conversation is too long for %s", model)
		f.Remedy = lang.Sprintf("Send less, use `/compact`, or choose a model with a larger context.")
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		f.What = lang.Sprintf("the provider refused the request")
		f.Remedy = lang.Sprintf("Try again with another message, or choose another model.")
	default:
		f.What = lang.Sprintf("the request to %s failed", model)
		f.Remedy = lang.Sprintf("Send your message again, or choose another model.")
	}
	return f
}

// IsAboutOutputLimit is false if the limit is only named as part of a context that is too long.
func IsAboutOutputLimit(words string) bool {
	return aboutOutputLimit.MatchString(words) && !strings.Contains(strings.ToLower(words), "context")
}

// Unreachable returns the failure of a model whose provider has refused the connection that often, or
// nil if another attempt is worth the wait. Words are OpenCode's reason for the attempt.
func Unreachable(model string, attempt int, words string) *event.Failure {
	if attempt <= connectAttempts || !closedPort.MatchString(words) {
		return nil
	}
	return &event.Failure{
		Kind:  event.WrongAddress,
		What:  lang.Sprintf("the provider of %s cannot be reached", named(model)),
		Words: words,
		Remedy: lang.Sprintf(
			"Check that its server and your proxy are running, and its `baseURL` in OpenCode's config."),
	}
}

func named(model string) string {
	if model != "" {
		return wording.Code(termtext.Line(model))
	}
	return lang.Sprintf("the model")
}

// NoAnswer is the failure of a turn that has ended for that reason, with neither words nor a tool call.
func NoAnswer(model, stop string) *event.Failure {
	model = named(model)
	f := &event.Failure{Stop: stop, Remedy: lang.Sprintf("Send your message again, or choose another model.")}
	switch stop {
	case schema.StopMaxTokens:
		f.What = lang.Sprintf("%s reached its limit on output before it had answered", model)
	case schema.StopRefusal:
		f.What = lang.Sprintf("%s refused to answer, or the provider's filter stopped it", model)
		f.Remedy = lang.Sprintf("Change your message, or choose another model.")
	default:
		f.Kind = event.NoAnswer
		f.What = lang.Sprintf("%s gave no answer", model)
	}
	return f
}
