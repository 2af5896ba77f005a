package opencode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/product"
)

// importRules is how a generation takes in a conversation from elsewhere.
type importRules interface {
	// archive returns c as the CLI's own export would have it.
	archive(c Conversation) object
	importCommand(file string) []string
}

type object = map[string]any

// Conversation is one that was held elsewhere.
type Conversation struct {
	Dir, Title string
	// Model is the one to go on with, as provider/model.
	Model string
	// Messages begin with one of the user's.
	Messages []PastMessage

	session string
	start   int64 // in Unix milliseconds; each message is one later than the last
}

// PastMessage is one side's turn in a [Conversation].
type PastMessage struct {
	// Model wrote it, as provider/model. It is "" for the user.
	Model string
	Text  string
}

// Import makes a new session of c and returns its id. No model is asked.
func (l *Launcher) Import(ctx context.Context, c Conversation) (string, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return "", err
	}
	gen := generationOf(cli)
	c.start = time.Now().UnixMilli() - int64(len(c.Messages))
	c.session = sortedID("ses", ^c.start) // Sessions sort newest first.

	scratch, err := os.MkdirTemp(l.Env.Get("TMPDIR"), product.Name+"-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	file := filepath.Join(scratch, "session.json")
	if err := os.WriteFile(file, rawjson.Encode(gen.archive(c)), 0o600); err != nil {
		return "", err
	}

	defer l.awaitDatabase(ctx, cli)()
	stdout, stderr, exit, err := proctree.Output(ctx, l.Spawner, proctree.Command{
		Path: cli.Path, Args: gen.importCommand(file), Dir: c.Dir,
		Env: l.environment(ctx, cli).With("BUN_TMPDIR", scratch), Scratch: scratch,
	})
	switch {
	case err != nil:
		return "", err
	case exit.Code == 0 && strings.Contains(string(stdout), c.session):
		return c.session, nil
	case gen.foreignDatabase(string(stderr)):
		return "", errors.New("this OpenCode cannot open the history that a newer one made: name that one in ORA_OPENCODE_BIN")
	}
	said := newChatter(l.Log)
	said.readStderr(strings.NewReader(string(stderr)), nil)
	said.finish()
	return "", fmt.Errorf("OpenCode %s did not import the session (%s)%s", cli.Version, exit, said.remark())
}

// sortedID returns an id that sorts among OpenCode's own by its time.
func sortedID(prefix string, millis int64) string {
	return fmt.Sprintf("%s_%012x%s", prefix, millis<<12&(1<<48-1), rand.Text()[:14])
}

func modelRef(model string) (provider, id string) {
	provider, id, _ = strings.Cut(model, "/")
	return provider, id
}

func noTokens() object {
	return object{"input": 0, "output": 0, "reasoning": 0, "cache": object{"read": 0, "write": 0}}
}

func (*v1) importCommand(file string) []string { return []string{"import", "--pure", file} }

// archive names c.Model in the user's messages, from which V1 takes the next one's.
func (*v1) archive(c Conversation) object {
	var messages []object
	var question string
	for i, m := range c.Messages {
		at := c.start + int64(i)
		id := sortedID("msg", at)
		var info object
		if m.Model == "" {
			provider, model := modelRef(c.Model)
			question = id
			info = object{"role": "user", "time": object{"created": at}, "model": object{"providerID": provider, "modelID": model}}
		} else {
			provider, model := modelRef(m.Model)
			info = object{
				"role": "assistant", "time": object{"created": at, "completed": at}, "providerID": provider, "modelID": model,
				"parentID": question, "mode": "build", "path": object{"cwd": c.Dir, "root": c.Dir},
				"finish": "stop", "cost": 0, "tokens": noTokens(),
			}
		}
		info["id"], info["sessionID"], info["agent"] = id, c.session, "build"
		part := object{"id": sortedID("prt", at), "sessionID": c.session, "messageID": id, "type": "text", "text": m.Text}
		messages = append(messages, object{"info": info, "parts": []object{part}})
	}
	return object{"messages": messages, "info": object{
		"id": c.session, "slug": strings.ToLower(c.session), "title": c.Title, "version": product.Version,
		"time": object{"created": c.start, "updated": c.start + int64(len(messages))},
	}}
}

// importCommand keeps V2 from starting its lasting service.
func (*v2) importCommand(file string) []string {
	return []string{"session", "import", "--standalone", file}
}

func (*v2) archive(c Conversation) object {
	var messages []object
	for i, m := range c.Messages {
		at := c.start + int64(i)
		message := object{"type": "user", "time": object{"created": at}, "text": m.Text}
		if m.Model != "" {
			provider, model := modelRef(m.Model)
			message = object{
				"type": "assistant", "time": object{"created": at, "completed": at}, "agent": "build", "finish": "stop",
				"model": object{"providerID": provider, "id": model}, "content": []object{{"type": "text", "text": m.Text}},
			}
		}
		message["id"] = sortedID("msg", at)
		messages = append(messages, message)
	}
	return object{"messages": messages, "info": object{
		"id": c.session, "projectID": "global", "location": object{"directory": c.Dir}, "title": c.Title,
		"cost": 0, "tokens": noTokens(), "time": object{"created": c.start, "updated": c.start + int64(len(messages))},
	}}
}
