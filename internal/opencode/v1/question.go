package v1

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// questionVariable switches the question tool on. V1 (1.19.5) never sends a question over ACP,
// so it is on only for a client that we can put them to.
const questionVariable = "OPENCODE_ENABLE_QUESTION_TOOL"

type question struct {
	Text     string `json:"question"`
	Header   string `json:"header"`
	Multiple bool   `json:"multiple"`
	Options  []struct {
		Label       string `json:"label"`
		Description string `json:"description"`
	} `json:"options"`
}

// questionRequest is the properties of question.asked, and an entry of GET /question.
type questionRequest struct {
	permissionRequest
	Questions []question `json:"questions"`
}

// elicitation is the params of elicitation/create, in the form that V2 gives them.
type elicitation struct {
	Mode    string `json:"mode"`
	Session string `json:"sessionId"`
	Call    string `json:"toolCallId,omitempty"`
	Message string `json:"message"`
	Schema  field  `json:"requestedSchema"`
}

// field is a JSON schema.
type field struct {
	Type        string           `json:"type,omitempty"`
	Const       string           `json:"const,omitempty"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Properties  map[string]field `json:"properties,omitempty"`
	OneOf       []field          `json:"oneOf,omitempty"`
	AnyOf       []field          `json:"anyOf,omitempty"`
	Items       *field           `json:"items,omitempty"`
}

func (q questionRequest) form() field {
	form := field{Type: "object", Properties: map[string]field{}}
	for i, asked := range q.Questions {
		choice := field{Type: "string", Title: asked.Header, Description: asked.Text}
		for _, option := range asked.Options {
			choice.OneOf = append(choice.OneOf, field{
				Const:       option.Label,
				Title:       option.Label,
				Description: option.Description,
			})
		}
		if choice.OneOf != nil {
			form.Properties[fmt.Sprintf("q%d_custom", i)] = field{
				Type:  "string",
				Title: lang.Sprintf("%s (your own answer)", asked.Header),
			}
		}
		if asked.Multiple && choice.OneOf != nil {
			choice.Type = "array"
			choice.Items = &field{AnyOf: choice.OneOf}
			choice.OneOf = nil
		}
		form.Properties[fmt.Sprint("q", i)] = choice
	}
	return form
}

// answers returns a list for each question. Where only one answer is wanted, the user's own words win.
func (q questionRequest) answers(content rawjson.Value) (all [][]string) {
	for i, asked := range q.Questions {
		given := content.Get(fmt.Sprint("q", i))
		answers := []string{given.Text()}
		for answer := range given.Elements() {
			answers = append(answers, answer.Text())
		}
		answers = append(answers, content.Get(fmt.Sprintf("q%d_custom", i)).Text())
		answers = slices.DeleteFunc(answers, func(answer string) bool { return answer == "" })
		if !asked.Multiple {
			answers = answers[max(0, len(answers)-1):]
		}
		all = append(all, answers)
	}
	return all
}

// ask puts the model's questions to the client, once. Without an answer they are dismissed.
func (b *backend) ask(t *tree, q questionRequest) {
	if t.questions[q.ID] != nil {
		return
	}
	reply := func(result json.RawMessage) {
		action := "/reject"
		var body any
		if answer := rawjson.Value(result); answer.Get("action").Text() == "accept" {
			action = "/reply"
			body = map[string]any{"answers": q.answers(answer.Get("content"))}
		}
		b.watcher.Go(func(ctx context.Context) {
			path := "/question/" + url.PathEscape(q.ID) + action
			if err := b.server.Call(ctx, http.MethodPost, path, t.Dir, body, nil); err != nil {
				b.watcher.Log.Info("OpenCode did not take the answer to a question", "error", err)
			}
		})
	}
	params := elicitation{
		Mode:    "form",
		Session: t.ID,
		Message: lang.Sprintf("The model has a question"),
		Schema:  q.form(),
	}
	if q.SessionID == t.ID {
		params.Call = q.Tool.CallID
	}
	t.questions[q.ID] = t.Ask(rawjson.Encode(params), reply)
}

// withdrawQuestions takes back those that the client has not answered.
func (t *tree) withdrawQuestions() {
	for _, withdraw := range t.questions {
		withdraw()
	}
	clear(t.questions)
}
