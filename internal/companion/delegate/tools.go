package delegate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/chat"
)

const (
	delegateTool = "delegate"
	readTool     = "delegation_read"
	listTool     = "delegation_list"

	// longestWait ends a read that would otherwise hold a turn for hours, behind
	// a long queue. It is more than the usual limit of one delegation.
	longestWait = 20 * time.Minute
	// silentWait is for a caller that takes no progress, and gives up after 60 s.
	silentWait = 50 * time.Second
	// progressEvery keeps OpenCode's timeout from running out.
	progressEvery = 2 * time.Second
)

// instructions name the tools in full, because V2 cuts their descriptions short
// and may leave them out of a long catalogue.
const instructions = `Background research that outlives your context window.
- delegate({prompt, agent?}) starts a read-only agent and returns an id at once. Carry on with other work; do not poll.
- A <task-notification> arrives with the user's next message after it ends.
- delegation_read({id}) returns the result, and waits if the work still runs. If the call is cut short, the work
  goes on: call it again.
- delegation_list({}) finds this chat's earlier research, also after compaction. Look there before repeating any.`

type delegateInput struct {
	Prompt string `json:"prompt" jsonschema:"The whole task. The agent sees nothing of this conversation."`
	Agent  string `json:"agent,omitempty" jsonschema:"A read-only agent's name. The default is explore."`
}

type readInput struct {
	ID string `json:"id" jsonschema:"An id such as elegant-blue-tiger."`
}

// addTools offers what the model can do with delegations, on behalf of its own chat.
func (f *feature) addTools(server *mcp.Server) {
	add(f, server, delegateTool, f.delegate,
		"Start read-only research in the background, and get its id at once. The result is kept on disk. "+
			"The agent can read and search the workspace; it cannot edit, run commands or use the web. "+
			"For work that changes anything, use the native task tool.")
	add(f, server, readTool, f.read, "Get a delegation's result by its id. If the work still runs, this waits for it.")
	add(f, server, listTool, f.list,
		"List this chat's delegations, newest first: id, status, unread mark, title and summary.")
}

// add makes a tool of a function, which is told the chat that called it.
func add[In any](
	f *feature,
	server *mcp.Server,
	name string,
	do func(context.Context, *mcp.CallToolRequest, chat.Session, In) (string, error),
	description string,
) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description},
		func(ctx context.Context, request *mcp.CallToolRequest, input In) (*mcp.CallToolResult, any, error) {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			if request.Params.GetProgressToken() != nil {
				go reportProgress(ctx, request, stop)
			}
			owner, err := f.chatOf(ctx, request)
			if err != nil {
				return nil, nil, err
			}
			text, err := do(ctx, request, owner, input)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
}

// reportProgress tells the caller that we are alive until ctx ends, and calls stop if nobody hears that
// any more. Ora's clock needs nothing: the call's card is in progress, which stops it.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest, stop func()) {
	defer stop()
	progress := mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken()}
	for loop.Sleep(ctx, progressEvery) == nil {
		progress.Progress++
		if request.Session.NotifyProgress(ctx, &progress) != nil {
			return
		}
	}
}

func (f *feature) delegate(
	ctx context.Context, _ *mcp.CallToolRequest, owner chat.Session, input delegateInput,
) (string, error) {
	t, err := f.begin(ctx, owner, input.Agent, input.Prompt)
	return fmt.Sprintf("Delegation started: %s\nAgent: %s\nCarry on; do not poll. "+
		"You are notified with the user's next message after it ends. "+
		"If you cannot go on without it, %s waits for it.", t.id, t.agent.Name, readTool), err
}

func (f *feature) read(
	ctx context.Context, request *mcp.CallToolRequest, owner chat.Session, input readInput,
) (string, error) {
	limit := longestWait
	if request.Params.GetProgressToken() == nil {
		limit = silentWait
	}
	waitCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found, err := f.service.Wait(waitCtx, Scope{Chat: owner.ID}, input.ID)
	switch err = errors.Join(err, ctx.Err()); {
	case errors.Is(err, errNotFound):
		return "", fmt.Errorf("%w in this chat: %s shows those it has", err, listTool)
	case err != nil:
		return "", err
	case !found.Status.Final():
		return fmt.Sprintf("%s is still %s. Carry on and await its notification, or call %s again to wait longer.",
			found.ID, found.Status, readTool), nil
	case found.Unread:
		if err := f.service.markRead(owner.ID, found.ID); err != nil {
			f.conn.Log.Warn("a delegation stays marked as unread", "error", err)
		}
	}
	return found.Markdown(), nil
}

func (f *feature) list(_ context.Context, _ *mcp.CallToolRequest, owner chat.Session, _ struct{}) (string, error) {
	list, err := f.service.List(Scope{Chat: owner.ID})
	var lines []string
	for _, d := range list {
		status := string(d.Status)
		if d.Unread {
			status += ", unread"
		}
		lines = append(lines,
			strings.TrimSuffix(fmt.Sprintf("- %s [%s] %s: %s", d.ID, status, d.Title, d.Gist()), ": "))
	}
	if len(lines) == 0 {
		lines = []string{"This chat has no delegations."}
	}
	if err != nil {
		lines = append(lines, "Left out: "+err.Error())
	}
	return strings.Join(lines, "\n"), nil
}
