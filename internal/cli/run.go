package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	// longestPrompt leaves room for escapes in the 32 MiB that OpenCode reads.
	longestPrompt = 16 << 20

	reporterEnabled = "SUBAGENT_REPORTER_ENABLED"
	reporterFormat  = "SUBAGENT_REPORTER_FORMAT"
	reporterOut     = "SUBAGENT_REPORTER_OUT"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [prompt...]",
		Short: lang.Sprintf("Run one prompt in the current folder, and stream the answer"),
		Long: lang.Sprintf(`Run one prompt in the current folder, and stream the answer. Without PROMPT, or
with "-", the prompt is read from stdin.

If OpenCode asks for a permission, you are asked on a terminal. Anywhere else it
is refused, unless you pass --allow-all.

%s (on or off) overrides --pipe-subagents.
%s (default or json) is the format of those lines, and
%s a file to append them to instead of stdout.`, reporterEnabled, reporterFormat, reporterOut),
		Example: `  ora-opencode run "Where are retries handled?"
  ora-opencode run --continue --pipe-subagents "Have two subagents check that"
  ora-opencode run --format json < task.md`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var request run.Request
	var pipeSubagents, allowAll, withStdin bool
	var format string
	flags := command.Flags()
	flags.BoolVar(&pipeSubagents, "pipe-subagents", false, lang.Sprintf("also print what subagents do"))
	flags.StringVar(&format, "format", "default", lang.Sprintf("default, or json for one object a line"))
	flags.BoolVar(&a.json, "json", false, lang.Sprintf("the same as --format json"))
	flags.StringVarP(&request.Model, "model", "m", "", lang.Sprintf("use this `provider/model`"))
	flags.StringVar(&request.Variant, "variant", "", lang.Sprintf("use this `effort`, such as high"))
	flags.StringVar(&request.Agent, "agent", "", lang.Sprintf("use this `agent`, such as plan"))
	flags.BoolVarP(&request.Continue, "continue", "c", false, lang.Sprintf("continue this folder's latest session"))
	flags.StringVarP(&request.Session, "session", "s", "", lang.Sprintf("continue the session with this `ID`"))
	flags.BoolVar(&allowAll, "allow-all", false, lang.Sprintf("grant every permission that OpenCode asks for"))
	flags.BoolVar(&withStdin, "stdin", false, lang.Sprintf("append what is piped in to the prompt"))
	atMostOne(command, "continue", "session")
	atMostOne(command, "format", "json")
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		request.Dir = dir
		request.Session = strings.TrimSpace(request.Session)
		if request.Session == "" && flags.Changed("session") {
			return badInvocation{errors.New("--session is empty: give a session's id, or use --continue")}
		}
		if a.json {
			format = "json"
		}
		out, closeFile, err := a.newTerminal(format, pipeSubagents)
		if err != nil {
			return err
		}
		defer closeFile()
		if request.Prompt, err = a.promptFrom(ctx, args, withStdin); err != nil {
			return err
		}
		return a.runPrompt(ctx, request, allowAll, out)
	})
	return command
}

func (a *app) runPrompt(ctx context.Context, request run.Request, allowAll bool, out *view.Terminal) error {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	out.Abort = abort
	switch {
	case allowAll:
		request.Permit = func(context.Context, run.Permission) bool { return true }
	case isTerminal(a.stdin) && isTerminal(a.stderr):
		talk := a.dialogue()
		out.Attended = true
		request.Permit = func(ctx context.Context, asked run.Permission) bool {
			defer out.Hold()()
			return talk.permit(ctx, asked.Kind, asked.Title)
		}
	}
	request.OnEvent = out.Show
	request.Companions = []chat.Companion{annotate.Attachments()}

	result, err := run.Prompt(running, a.launcher(), request)
	end := view.End{Session: result.Session, Text: result.Text, StopReason: result.StopReason, Err: err}
	if end.Cancelled = err != nil && ctx.Err() != nil; end.Cancelled {
		end.Err = errRunCancelled
	}
	return cmp.Or(out.Finish(end), end.Err)
}

var errRunCancelled = errors.New("cancelled")

// promptFrom joins the arguments, and what is piped in if that is asked for or there are none.
func (a *app) promptFrom(ctx context.Context, args []string, withStdin bool) (string, error) {
	prompt := strings.Join(args, " ")
	if prompt == "-" || len(args) == 0 && !isTerminal(a.stdin) {
		prompt = ""
		withStdin = true
	}
	if withStdin {
		piped, err := a.readStdin(ctx)
		if err != nil {
			return "", err
		}
		prompt += "\n\n" + piped
	} else if isRedirected(a.stdin) {
		// Reading it unasked would hang when a parent process leaves an unused pipe open.
		fmt.Fprintf(a.stderr, "%s: warning: stdin is not read, because the arguments are the prompt: to send both, "+
			"add --stdin\n", product.Name)
	}
	prompt = strings.TrimSpace(prompt)
	if prompt == "" {
		return "", badInvocation{errors.New("there is no prompt: give it as arguments or on stdin")}
	}
	return prompt, nil
}

// readStdin returns the text that is piped in.
func (a *app) readStdin(ctx context.Context) (string, error) {
	read := make(chan error, 1)
	var text []byte
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)),
			longestPrompt+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", errRunCancelled
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("reading the prompt from stdin: %w", err)
		}
	}
	switch {
	case len(text) > longestPrompt:
		return "", badInvocation{
			fmt.Errorf("the prompt is longer than %d MiB: save it as a file, and name that in the prompt",
				longestPrompt>>20),
		}
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", badInvocation{errors.New("stdin is not UTF-8 text: save the prompt as UTF-8")}
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// isRedirected reports whether input is a pipe, or a file with something in it.
func isRedirected(input io.Reader) bool {
	file, ok := input.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0)
}

// newTerminal decides from flags and variables what is printed where.
func (a *app) newTerminal(format string, pipeSubagents bool) (out *view.Terminal, closeFile func(), err error) {
	out = &view.Terminal{Stdout: a.stdout, Stderr: a.stderr, Progress: isTerminal(a.stderr)}
	out.SharesScreen = out.Progress && isTerminal(a.stdout)
	out.Colour = isTerminal(a.stdout) && a.env.Get("NO_COLOR") == ""
	if out.JSON, err = isJSONFormat("--format", format); err != nil {
		return nil, nil, err
	}
	if value := a.env.Get(reporterEnabled); strings.TrimSpace(value) != "" {
		if pipeSubagents, err = settings.Switch(value); err != nil {
			return nil, nil, badInvocation{fmt.Errorf("%s is %q: set it to on or off", reporterEnabled, value)}
		}
	}
	if !pipeSubagents {
		return out, func() {}, nil
	}

	lineFormat := cmp.Or(strings.TrimSpace(a.env.Get(reporterFormat)), format)
	if out.SubagentsInJSON, err = isJSONFormat(reporterFormat, lineFormat); err != nil {
		return nil, nil, err
	}
	path := a.env.TypedPath(a.env.Get(reporterOut))
	if path == "" {
		out.Subagents = a.stdout
		out.SubagentsInJSON = out.SubagentsInJSON || out.JSON // Nothing but JSON may share that stdout.
		return out, func() {}, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("%s must name a file that can be written: %w", reporterOut, err)
	}
	out.Subagents = file
	return out, func() { file.Close() }, nil
}

func isJSONFormat(name, value string) (bool, error) {
	format := strings.ToLower(strings.TrimSpace(value))
	if format != "json" && format != "default" {
		return false, badInvocation{fmt.Errorf("%s is %q: it must be default or json", name, value)}
	}
	return format == "json", nil
}
