package opencode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	// methodHistory is answered by historyStage, and never reaches the CLI.
	methodHistory = "_" + product.Name + "/history"

	// historyLimit is short of the 45 s of silence after which Ora resends a prompt.
	historyLimit = 35 * time.Second
)

// historyRules is how a generation's history is read. Neither way is
// session/load, whose replay has no times and changes a live session: V1 forgets
// its mode, and V2 attaches it anew.
type historyRules interface {
	history(ctx context.Context, p *Process, dir, session string) ([]Utterance, error)
}

// Utterance is the text of one message of the user's or the assistant's.
type Utterance struct {
	ID      string    `json:"id"`
	ByUser  bool      `json:"byUser"`
	Text    string    `json:"text"`
	Created time.Time `json:"created"`
}

// History returns all that was said in a session, oldest first, also before a
// compaction, whose summary it leaves out. The session need not be open.
func (p *Process) History(ctx context.Context, dir, session string) ([]Utterance, error) {
	// The id goes into a URL or a command line.
	if !strings.HasPrefix(session, "ses") || strings.ContainsAny(session, `/\`) {
		return nil, fmt.Errorf("%q is not the id of a session, which looks like ses_4f9a0c", session)
	}
	ctx, cancel := context.WithTimeout(ctx, historyLimit)
	defer cancel()
	history, err := p.gen.history(ctx, p, dir, session)
	if err != nil {
		return nil, fmt.Errorf("could not read the history of %s: %w", session, err)
	}
	return history, nil
}

// HistoryThrough is [Process.History] for a stage. It reaches whichever process
// serves the session, and wakes one if need be.
func HistoryThrough(ctx context.Context, link *acp.Link, dir, session string) (history []Utterance, err error) {
	err = link.CallAgent(ctx, methodHistory, schema.InDir(dir, session), &history)
	return history, err
}

// historyStage answers [HistoryThrough].
type historyStage struct{ process *Process }

func (historyStage) Wants() []string { return []string{methodHistory} }

func (historyStage) FromAgent(m acp.Message, link *acp.Link) { link.ToClient(m) }

func (s historyStage) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() != acp.Request {
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		history, err := s.process.History(ctx, m.Text("params", "cwd"), m.Session())
		if err != nil {
			return m.Fail(err)
		}
		return m.Reply(history)
	})
}

func (g *v1) history(ctx context.Context, _ *Process, dir, session string) ([]Utterance, error) {
	body, err := g.server.open(ctx, http.MethodGet, "/session/"+session+"/message", dir, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return utterances(json.NewDecoder(body), func(message rawjson.Value) Utterance {
		info := message.Get("info")
		if string(info.Get("summary")) == "true" {
			return Utterance{}
		}
		return utterance(info, info.Get("role").Text() == "user", textOf(message.Get("parts")))
	})
}

// history runs an export, since only V2 itself knows its server's password.
func (*v2) history(ctx context.Context, p *Process, dir, session string) ([]Utterance, error) {
	command, err := p.launcher.command(ctx, p.CLI, &v2{}, Options{Dir: dir})
	if err != nil {
		return nil, err
	}
	// Into a pipe, an export may be cut short. The scratch folder goes with the
	// command, except where an open file holds it back.
	defer os.RemoveAll(command.Scratch)
	file, err := os.CreateTemp(command.Scratch, "export")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Without --standalone it would start the lasting daemon.
	command.Args, command.StdoutFile = []string{"session", "export", "--standalone", session}, file.Name()
	_, complaint, exit, err := proctree.Output(ctx, p.launcher.Spawner, command)
	if err != nil {
		return nil, err
	}
	if exit != (proctree.Exit{}) {
		return nil, fmt.Errorf("OpenCode's export failed (%s): %.300s", exit, termtext.Line(string(complaint)))
	}

	export := json.NewDecoder(file)
	if err := seekMember(export, "messages"); err != nil {
		return nil, fmt.Errorf("OpenCode's export has no messages: %w", err)
	}
	return utterances(export, func(message rawjson.Value) Utterance {
		switch message.Get("type").Text() {
		case "user":
			return utterance(message, true, message.Get("text").Text())
		case "assistant":
			return utterance(message, false, textOf(message.Get("content")))
		}
		return Utterance{}
	})
}

// seekMember moves into an object, up to the value of name.
func seekMember(stream *json.Decoder, name string) error {
	_, err := stream.Token()
	for err == nil {
		var key json.Token
		if key, err = stream.Token(); key == name {
			return nil
		} else if err == nil {
			err = stream.Decode(new(json.RawMessage))
		}
	}
	return err
}

// utterances reads a list one message at a time: tools' output and images make
// it many times larger than its text.
func utterances(list *json.Decoder, convert func(message rawjson.Value) Utterance) ([]Utterance, error) {
	if opening, err := list.Token(); opening != json.Delim('[') {
		return nil, errors.Join(errors.New("OpenCode gave no list of messages"), err)
	}
	history := []Utterance{}
	for list.More() {
		var message json.RawMessage
		if err := list.Decode(&message); err != nil {
			return nil, err
		}
		if said := convert(rawjson.Value(message)); strings.TrimSpace(said.Text) != "" {
			history = append(history, said)
		}
	}
	_, err := list.Token() // More is also false at a cut.
	return history, err
}

func utterance(info rawjson.Value, byUser bool, text string) Utterance {
	created, _ := strconv.ParseInt(string(info.Get("time", "created")), 10, 64)
	return Utterance{ID: info.Get("id").Text(), ByUser: byUser, Text: text, Created: time.UnixMilli(created)}
}

// textOf joins a message's text parts, less those that OpenCode made up.
func textOf(parts rawjson.Value) string {
	var texts []string
	for part := range parts.Elements() {
		if part.Get("type").Text() == "text" && string(part.Get("synthetic")) != "true" {
			texts = append(texts, part.Get("text").Text())
		}
	}
	return strings.Join(texts, "\n\n")
}
