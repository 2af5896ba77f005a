package present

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
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Failure is an error in the parts in which a person reads it.
type Failure struct {
	// What has happened, as the start of a sentence.
	What string
	// Words are somebody else's, such as a provider's, and may be "".
	Words string
	// Remedy is whole sentences, and may hold code spans. Command, if set, is to be pasted.
	Remedy, Command string
}

func (f Failure) Error() string {
	text := f.What
	if f.Words != "" {
		text += ": " + strings.TrimRight(f.Words, ".")
	}
	if f.Remedy != "" {
		text += lang.Sprintf(".") + " " + strings.TrimSpace(f.Remedy+" "+f.Command)
	}
	return text
}

// Markdown returns the failure as a message.
func (f Failure) Markdown() string {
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

// An explained error knows its parts.
type explained interface {
	error
	Explain() Failure
}

// Explain returns f.
func (f Failure) Explain() Failure { return f }

// Failures returns the feature that says in a turn why it fails, and what to do. Login
// returns the command that logs in.
func Failures(login func() string) relay.Feature {
	return relay.Feature{Request: func(r *relay.Request) {
		if !r.IsPrompt() {
			return
		}
		s, turn := r.Session, r.Session.Turn
		r.OnAnswer(func(answer *relay.Output) {
			err, failed := errors.AsType[*acp.Error](answer.Err())
			// After silence and these words Ora rebuilds the chat, which is what a lost one needs.
			if !failed || err.Message == relay.NotFound {
				return
			}
			failure, known := errors.AsType[explained](turn.Cause())
			switch data := schema.Read[schema.ErrorData](err.Data); {
			case known:
			case data.NoModel:
				failure = NoModel(login())
			case IsBadLogin(err):
				failure = badLogin(s, wordsOf(secret.Redact(err.Message)), login())
				// Every Ora knows this code with exactly this message.
				answer.Message = answer.Fail(&acp.Error{Code: schema.CodeAuthRequired, Message: "Authentication required", Data: err.Data})
			case data.Kind != "" && data.Kind != schema.WorkspaceError || strings.HasPrefix(err.Message, internalError):
				failure = providerFailure(s, data.Status, wordsOf(secret.Redact(err.Message)))
			default:
				what, words, _ := strings.Cut(secret.Redact(ownWords(turn, err)), saidMark)
				failure = Failure{What: termtext.Brief(what, longestWords), Words: words}
			}
			Say(s, failure.Explain().Markdown())
		})
	}}
}

const (
	// internalError is what OpenCode puts before a reason.
	internalError = "Internal error"
	// saidMark parts our words from OpenCode's in an error that has come as text.
	saidMark = " It said: "
	// longestWords is in characters.
	longestWords = 1000
)

var stackFrame = regexp.MustCompile(`(?m)^\s+at .*$`)

func wordsOf(message string) string {
	return termtext.Brief(stackFrame.ReplaceAllString(strings.TrimPrefix(message, internalError+": "), ""), longestWords)
}

// ownWords returns the reason for a turn's failure in the user's language, if it is one of ours.
func ownWords(turn *relay.Turn, err *acp.Error) string {
	if words := schema.Read[schema.ErrorData](err.Data).Words; words != "" {
		return words
	}
	return lang.Text(cmp.Or[error](turn.Cause(), errors.New(err.Message)))
}

// NoModel is the failure of a turn for which OpenCode has no model at all.
func NoModel(login string) Failure {
	return Failure{
		What:   lang.Sprintf("OpenCode has no model to use, because no provider is logged in or enabled"),
		Remedy: lang.Sprintf("Log in with this command in a terminal, then send your message again:"), Command: login,
	}
}

// IsBadLogin reports whether a prompt has failed for want of a valid key.
func IsBadLogin(err *acp.Error) bool {
	return err.Code == schema.CodeAuthRequired || schema.Read[schema.ErrorData](err.Data).Status == http.StatusUnauthorized
}

func badLogin(s *relay.Session, words, login string) Failure {
	return Failure{
		What: lang.Sprintf("there is no valid login for %s", modelOf(s)), Words: words,
		Remedy: lang.Sprintf("Log in with this command in a terminal, then send your message again:"), Command: login,
	}
}

// Providers agree on few statuses, so their words count too.
var (
	aboutQuota   = regexp.MustCompile(`(?i)credit|billing|balance|quota|usage limit|rate.?limit`)
	aboutModel   = regexp.MustCompile(`(?i)model.*(not.?found|not exist|unavailable|not available)|(invalid|unknown|no such) model`)
	aboutContext = regexp.MustCompile(`(?i)context (length|window|size)|too (long|large)|too many tokens`)
)

func isTooLong(status int, words string) bool {
	return status == http.StatusRequestEntityTooLarge || aboutContext.MatchString(words)
}

// IsTooLong reports whether a prompt has failed because the provider takes no request of that size.
func IsTooLong(err error) bool {
	refusal, ok := errors.AsType[*acp.Error](err)
	return ok && isTooLong(schema.Read[schema.ErrorData](refusal.Data).Status, refusal.Message)
}

func providerFailure(s *relay.Session, status int, words string) Failure {
	f, model := Failure{Words: words}, modelOf(s)
	switch {
	case status == http.StatusPaymentRequired || status == http.StatusTooManyRequests || aboutQuota.MatchString(words):
		f.What = lang.Sprintf("your account has reached a limit for %s", model)
		f.Remedy = lang.Sprintf("Check your plan with the provider, try again later, or choose another model.")
	case status == http.StatusNotFound || aboutModel.MatchString(words):
		f.What, f.Remedy = lang.Sprintf("the model was not found"), lang.Sprintf("Choose another model, or correct its name in OpenCode's config.")
	case status == http.StatusForbidden:
		f.What = lang.Sprintf("the provider does not let you use %s", model)
		f.Remedy = lang.Sprintf("Check your account's access to it, or choose another model.")
	case isTooLong(status, words):
		f.What = lang.Sprintf("the conversation is too long for %s", model)
		f.Remedy = lang.Sprintf("Send less, use `/compact`, or choose a model with a larger context.")
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		f.What, f.Remedy = lang.Sprintf("the provider refused the request"), lang.Sprintf("Change your message, or choose another model.")
	default:
		f.What, f.Remedy = lang.Sprintf("the request to %s failed", model), lang.Sprintf("Send your message again, or choose another model.")
	}
	return f
}

func modelOf(s *relay.Session) string {
	if model, _ := s.Option(schema.CategoryModel).Current.(string); model != "" {
		return wording.Code(termtext.Line(model))
	}
	return lang.Sprintf("the model")
}
