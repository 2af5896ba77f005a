package diagnose

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// WorkspaceError is a refusal to open any session in a folder.
func WorkspaceError(cause error, data schema.ErrorData) *acp.Error {
	data.Kind = schema.WorkspaceError
	return &acp.Error{Code: acp.CodeInternal, Message: cause.Error(), Data: json.RawMessage(rawjson.Encode(data))}
}

// IsSessionSpecific reports whether OpenCode has refused one session, and would open another.
func IsSessionSpecific(refusal error) bool {
	e, _ := errors.AsType[*acp.Error](refusal)
	isOfWorkspace := schema.Read[schema.ErrorData](e.Data).Kind == schema.WorkspaceError
	return !isOfWorkspace && (e.Data != nil || e.Code != acp.CodeInternal)
}

// WordsOf returns why a command has failed. OpenCode's refusal of a folder has been explained.
func WordsOf(err error) string {
	if refusal, ok := errors.AsType[*acp.Error](err); ok && schema.Read[schema.ErrorData](refusal.Data).Words != "" {
		return wording.Prose(schema.Read[schema.ErrorData](refusal.Data).Words)
	}
	return lang.Text(err)
}

// Refusal adds the reason to OpenCode's refusal to open a session, if that is known.
func Refusal(p *opencode.Process, answer acp.Message, refusal *acp.Error, explanation error) acp.Message {
	switch {
	case p.Generation.Probe.NoModels.In(string(refusal.Data)):
		login := p.Launcher.LoginLine()
		err := fmt.Errorf("%w. If no provider is logged in, run: %s", cmp.Or[error](explanation, refusal), login)
		return answer.Fail(WorkspaceError(err, schema.ErrorData{
			NoModel: true,
			Words:   event.NoModel(login).Error(),
		}))
	case explanation != nil:
		return answer.Fail(WorkspaceError(explanation, schema.ErrorData{Words: lang.Text(explanation)}))
	}
	return answer
}
