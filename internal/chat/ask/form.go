package ask

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
)

// MethodElicit is ACP's request to fill in a form.
const MethodElicit = "elicitation/create"

// customSuffix marks the field in which OpenCode takes the user's own words for a question.
const customSuffix = "_custom"

// form is the model's questions, or those of an MCP server.
type form struct {
	questions []question
	isModels  bool
}

type question struct {
	field, text, kind string
	options           []option
	takesWords        bool
}

type option struct {
	Value       string `json:"const"`
	Title       string `json:"title"`
	Description string `json:"description"`
}

// AskForm takes the params of [MethodElicit], and gives reply the result, or nil.
func (a *Asker) AskForm(params rawjson.Value, reply func(json.RawMessage)) (withdraw func()) {
	if !a.InWords {
		if a.Session.Conn.Declares("elicitation", "form") {
			return a.Session.Ask(MethodElicit, params, reply)
		}
		params = nil
	}
	answer := func(answer Answer) {
		result := rawjson.Value(`{"action":"decline"}`)
		if answer.content != nil {
			result = rawjson.Value(`{"action":"accept"}`).With(answer.content, "content")
		}
		reply(json.RawMessage(result))
	}
	f := parseForm(params)
	if f.questions == nil {
		answer(Answer{})
		return func() {}
	}
	return a.Ask(&Request{form: f}, answer)
}

func parseForm(params rawjson.Value) *form {
	fields := params.Get("requestedSchema", "properties")
	f := &form{isModels: fields.Get("q0") != nil}
	rawjson.Scan(fields, func(name string, field rawjson.Value) {
		if strings.HasSuffix(name, customSuffix) {
			return
		}
		q := question{field: name, kind: field.Get("type").Text(), takesWords: fields.Get(name+customSuffix) != nil}
		q.text = cmp.Or(field.Get("description").Text(), field.Get("title").Text(), params.Get("message").Text())
		if field.Get("items") != nil {
			field = field.Get("items")
		}
		for _, key := range []string{"oneOf", "anyOf"} {
			q.options = append(q.options, schema.Read[[]option](json.RawMessage(field.Get(key)))...)
		}
		for value := range field.Get("enum").Elements() {
			q.options = append(q.options, option{Value: value.Text()})
		}
		f.questions = append(f.questions, q)
	})
	return f
}

func questionsOf(requests []*Request) (questions []question) {
	for _, r := range requests {
		questions = append(questions, r.form.questions...)
	}
	return questions
}

func describeQuestions(requests []*Request) string {
	questions := questionsOf(requests)
	var lines []string
	for _, q := range questions {
		heading := "**" + wording.Plain(termtext.Line(q.text)) + "**"
		if q.kind == "array" {
			heading += " " + lang.Sprintf("(you may choose several, with commas)")
		}
		lines = append(lines, heading, "")
		for i, o := range q.options {
			label := strings.TrimSuffix(cmp.Or(o.Title, o.Value)+": "+o.Description, ": ")
			lines = append(lines, fmt.Sprintf("%d. %s", i+1, wording.Plain(termtext.Line(label))))
		}
		lines = append(lines, "")
	}
	how := lang.Sprintf("Answer with a number, a label or your own words. `/deny` gives no answer.")
	if len(questions) > 1 {
		how = lang.Sprintf(
			"Answer each on a line of its own, with a number, a label or your own words. `/deny` gives no answer.")
	}
	return strings.Join(append(lines, how), "\n")
}

// unanswered is for the model. If its question were declined, OpenCode (2.2.5) would end the turn.
const unanswered = "The user gives no answer. Make reasonable assumptions and state them."

func answerQuestions(requests []*Request, said words) {
	questions := questionsOf(requests)
	answers := splitAnswers(said.text, questions)
	if said.isCommand {
		answers = slices.Repeat([]string{cmp.Or(said.rest, unanswered)}, len(questions))
	}
	for _, r := range requests {
		content := rawjson.Value("{}")
		for _, q := range r.form.questions {
			content = q.fill(content, answers[0])
			answers = answers[1:]
		}
		if said.isCommand && !r.form.isModels {
			content = nil
		}
		r.reply(Answer{content: content})
	}
}

var (
	betweenAnswers = regexp.MustCompile(`\s*\n\s*`)
	betweenChoices = regexp.MustCompile(`\s*[,，、;；]\s*`)
	betweenWords   = regexp.MustCompile(`[\s,，、;；]+`)
)

// splitAnswers returns one for each question: a line, or a word that names an option. If text has no
// such parts, each gets all of it, and the model sorts that out.
func splitAnswers(text string, questions []question) []string {
	if lines := betweenAnswers.Split(text, -1); len(lines) == len(questions) {
		return lines
	}
	choices := betweenWords.Split(text, -1)
	if slices.EqualFunc(questions, choices, func(q question, choice string) bool { return q.choose(choice) != "" }) {
		return choices
	}
	return slices.Repeat([]string{text}, len(questions))
}

// fill adds an answer to a form's content.
func (q question) fill(content rawjson.Value, answer string) rawjson.Value {
	parts := []string{answer}
	if q.kind == "array" && q.choose(answer) == "" {
		parts = betweenChoices.Split(answer, -1)
	}
	var chosen []string
	for _, part := range parts {
		chosen = append(chosen, q.choose(part))
	}
	isChoice := !slices.Contains(chosen, "")
	number, notNumber := strconv.ParseFloat(bare(answer), 64)
	switch {
	case isChoice && q.kind == "array":
		return content.With(rawjson.Encode(chosen), q.field)
	case isChoice:
		return content.With(rawjson.Encode(chosen[0]), q.field)
	case q.takesWords:
		return content.With(rawjson.Encode(answer), q.field+customSuffix)
	case q.kind == "boolean":
		return content.With(rawjson.Encode(slices.Contains(yes, bare(answer))), q.field)
	case (q.kind == "number" || q.kind == "integer") && notNumber == nil &&
		!math.IsInf(number, 0) && !math.IsNaN(number):
		return content.With(rawjson.Encode(number), q.field)
	}
	return content.With(rawjson.Encode(answer), q.field)
}

// choose returns the value of the option that an answer names, or "". A label comes before a number.
func (q question) choose(answer string) string {
	for _, o := range q.options {
		if bare(cmp.Or(o.Title, o.Value)) == bare(answer) {
			return o.Value
		}
	}
	if n, err := strconv.Atoi(bare(answer)); err == nil && 1 <= n && n <= len(q.options) {
		return q.options[n-1].Value
	}
	return ""
}
