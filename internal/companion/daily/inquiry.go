package daily

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

func btw(ctx context.Context, turn *chat.Turn) error {
	if turn.Text == "" {
		return lang.Errorf("ask something, as in `/btw why did that test fail?`")
	}
	a, err := assistant(ctx, turn)
	if err != nil {
		return err
	}
	turn.Working(lang.Sprintf("Asking on the side"), "")
	stored, _ := turn.Record.Load(ctx) // The question may well do without what waits there.
	// The model is offered the chat's tools, so that the provider's cache holds, but none would run.
	answer, err := a.Aside(ctx, turn.Session.InOpenCode(), strings.Join(append(stored.Pending,
		"This is a side question. Answer it from the conversation so far, and call no tool.", turn.Text), "\n\n"))
	if err == nil || ctx.Err() != nil { // A provider also bills an answer that was stopped.
		_ = turn.Record.Change(func(r *record.Record) { r.Unbilled = true }) // The answer matters more.
	}
	if answer = (run.Result{LastMessage: answer}).Answer(); err == nil && strings.TrimSpace(answer) == "" {
		return lang.Errorf("the model cannot answer that without its tools: ask it in an ordinary message")
	}
	if err != nil {
		return errors.New(wording.Plain(secret.Redact(lang.Text(err))))
	}
	turn.Say(answer)
	return nil
}

func showContext(ctx context.Context, turn *chat.Turn) error {
	a, err := assistant(ctx, turn)
	if err != nil {
		return err
	}
	shares, err := a.Context(ctx, turn.Session.InOpenCode())
	if err != nil {
		return err
	}
	kinds := map[string]string{
		"prompt":       lang.Sprintf("OpenCode's own prompt"),
		"instructions": lang.Sprintf("Instructions"),
		"tools":        lang.Sprintf("Tools"),
		"history":      lang.Sprintf("Messages"),
		"results":      lang.Sprintf("Results of tools"),
	}
	sizes := map[string]int{}
	total := 0
	for _, share := range shares {
		label := kinds[share.Kind]
		if name := strings.TrimPrefix(share.Name, turn.Session.Dir+string(filepath.Separator)); name != "" {
			label += " " + cell(wording.Code(name))
		}
		sizes[label] += share.Size
		total += share.Size
	}
	rows := []string{lang.Sprintf("| In the next request | Characters | Share |"), "| --- | ---: | ---: |"}
	largestFirst := func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) }
	for _, label := range slices.SortedFunc(maps.Keys(sizes), largestFirst) {
		rows = append(rows, fmt.Sprintf("| %s | %d | %d%% |", label, sizes[label], (100*sizes[label]+total/2)/total))
	}
	turn.Say(strings.Join(rows, "\n"))
	turn.Say(lang.Sprintf("`/cost` has the tokens, and `/compact` shortens the messages and the results."))
	return nil
}

// cell fits Markdown into a table.
func cell(markdown string) string { return wording.Cell(termtext.Line(markdown)) }

func mcp(ctx context.Context, turn *chat.Turn) error {
	p, err := turn.Process(ctx)
	if err != nil {
		return err
	}
	servers, err := p.Backend.Servers(ctx, turn.Session.InOpenCode())
	switch verb, name, _ := strings.Cut(strings.Join(strings.Fields(turn.Text), " "), " "); {
	case err != nil:
		return err
	case strings.EqualFold(verb, "login") && name != "":
		return logIn(ctx, turn, p, servers, strings.Trim(name, ` "'“”`))
	case verb != "" && !strings.EqualFold(verb, "list"):
		return lang.Errorf("send it alone, or as `/mcp login NAME`")
	case len(servers) == 0:
		turn.Say(lang.Sprintf("This chat has no MCP servers. Add one in Ora, or in OpenCode's config."))
		return nil
	}
	states := map[string]string{
		opencode.Connected: lang.Sprintf("It is connected."),
		opencode.Pending:   lang.Sprintf("It is still connecting."),
		opencode.Disabled:  lang.Sprintf("It is switched off."),
	}
	var lines []string
	for _, server := range servers {
		state := cmp.Or(server.Fault(), states[server.Status])
		lines = append(lines, "- "+wording.Code(termtext.Line(server.Name))+" "+wording.Prose(state))
	}
	turn.Say(strings.Join(lines, "\n"))
	return nil
}

func logIn(ctx context.Context, turn *chat.Turn, p *opencode.Process, servers []opencode.Server, name string) error {
	i := slices.IndexFunc(servers, func(s opencode.Server) bool { return strings.EqualFold(s.Name, name) })
	if i < 0 {
		return lang.Errorf("there is no server %s: `/mcp` lists them", wording.Code(termtext.Line(name)))
	}
	name = servers[i].Name
	a, err := assistant(ctx, turn)
	if err != nil {
		return lang.Errorf("%w. Run this in a terminal instead: %s", err,
			wording.Code(p.Launcher.CommandLine("opencode", "mcp auth "+self.Quote(name))))
	}
	link, err := a.LogIn(ctx, turn.Session.InOpenCode(), name)
	if err != nil {
		return errors.New(wording.Plain(secret.Redact(lang.Text(err))))
	}
	if address, err := url.Parse(link); err != nil || !strings.HasPrefix(address.Scheme, "http") {
		return lang.Errorf("that server has no login by a link: give it its key where you have set it up")
	}
	turn.Say(lang.Sprintf("[Log in to %s](<%s>) within ten minutes. The server then connects by itself.",
		wording.Plain(termtext.Line(name)), strings.NewReplacer("<", "%3C", ">", "%3E").Replace(link)))
	return nil
}
