package live

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Failure is a provider's own account of why it has refused a request.
type Failure struct {
	Status  int
	Message string
}

// completeFailure adds to a turn's error what only the stream tells. ACP (1.19.5, 2.2.5) leaves
// out the status, and 2.x puts "Authentication required" in place of the words of a 401 or 403.
func (w *Watcher) completeFailure(request *relay.Request) {
	if !request.IsPrompt() {
		return
	}
	r := w.Root(request.Session)
	request.OnAnswer(func(answer *relay.Output) {
		err, failed := errors.AsType[*acp.Error](answer.Err())
		if !failed {
			return
		}
		data := schema.Read[schema.ErrorData](err.Data)
		if err.Code != schema.CodeAuthRequired && data.Kind != "APIError" && !strings.HasPrefix(data.Kind, "provider.") {
			return
		}
		w.Await(answer, func() bool { return r.Failure != nil }, func() {
			if r.Failure == nil {
				return
			}
			if err.Code == schema.CodeAuthRequired {
				err.Message = cmp.Or(r.Failure.Message, err.Message)
			}
			if r.Failure.Status == http.StatusForbidden { // Another login would not help.
				err.Code, data.Kind = acp.CodeInternal, cmp.Or(data.Kind, "provider.auth")
			}
			if r.Failure.Status != 0 {
				err.Data = json.RawMessage(rawjson.Value(err.Data).With(rawjson.Encode(data.Kind), "errorName").With(rawjson.Encode(r.Failure.Status), "statusCode"))
			}
			answer.Message = answer.Fail(err)
		})
	})
}
