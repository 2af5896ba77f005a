package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// The permissions of the gate's own requests.
const (
	// Credentials is for reading a file of those.
	Credentials = "credentials"
	inPlanMode  = "plan"
)

// errPlanMode is for the model.
var errPlanMode = errors.New("this chat is in plan mode, in which no file may be changed. " +
	"Describe the change instead: the user sends /build when it is to be made")

// moveTool (2.2.5) would take the session from the folder in which the client shows changes and looks for it.
const moveTool = "opencode_session_move"

// errMove is for the model.
var errMove = errors.New("this chat belongs to its folder, so the session cannot be moved. " +
	"Work elsewhere with absolute paths, or ask the user to open a chat there")

// Judge returns an error, for the model, if a call must not run. It returns a request if the user must be asked first.
func (g *Gate) Judge(ctx context.Context, call opencode.ToolCall, isPlanning bool) (*ask.Request, error) {
	input := rawjson.Value(call.Input)
	request := &ask.Request{
		Call:      live.Call{ID: call.ID, Tool: call.Tool, Input: call.Input}.Card(call.Dir),
		IsLiteral: true,
	}
	request.Call.Update = ""
	request.Call.Status = schema.StatusPending
	switch kind := live.KindOf(call.Tool); {
	case kind == schema.KindEdit:
		return nil, g.judgeEdit(call, isPlanning)
	case call.Tool == moveTool:
		return nil, errMove
	case kind == "read" || call.Tool == "grep":
		request.Permission = Credentials
		request.Call.Kind = "read"
		request.Subjects = g.credentialsIn(ctx, call)
		request.Call.Title = strings.Join(request.Subjects, ", ")
		request.Why = lang.Sprintf("That is a file of credentials, and the model's provider would get what is in it.")
	case !isPlanning || !live.MayChangeAnyFile(call.Tool) || g.onlyReads(ctx, call):
	case call.Tool == "execute": // It only calls other tools, each of which comes here.
	case kind == schema.KindCommand:
		request.Permission = inPlanMode
		command := live.CommandIn(input, call.Dir)
		request.Subjects = []string{lang.Sprintf("%s (in %s)", command.Text, command.Dir)}
		request.Why = lang.Sprintf("This chat is in plan mode, and the command is not known to only read.")
	default:
		request.Permission = inPlanMode
		request.Subjects = []string{call.Tool}
		request.Why = lang.Sprintf("This chat is in plan mode, and the tool is not known to only read.")
	}
	if request.Subjects == nil {
		return nil, nil
	}
	request.Always = request.Subjects
	return request, nil
}

// ErrUnasked is why a call in plan mode is refused where the user has chosen not to be asked. It is for the model.
var ErrUnasked = errors.New("this chat is in plan mode, in which only commands that are known to only read may run, " +
	"such as ls, cat, grep, rg, find and git log")

func (g *Gate) judgeEdit(call opencode.ToolCall, isPlanning bool) error {
	targets := live.Targets(rawjson.Value(call.Input), call.Dir, g.home)
	if isPlanning && targets == nil {
		return errPlanMode
	}
	for _, target := range targets {
		path := workspace.Resolve(target.Path)
		if isPlanning && !g.isPlanFile(path) {
			return errPlanMode
		}
		if g.config.Guard != nil {
			if err := g.config.Guard(path); err != nil {
				return err
			}
		}
		// OpenCode (1.19.5, 2.2.5) would write U+FFFD for each byte that it cannot decode
		// (anomalyco/opencode#45924, #49600).
		if !target.IsDeleted && !isUTF8(path) {
			return fmt.Errorf("%s is not UTF-8, and this tool would destroy its other characters, so it was not "+
				"changed. Find out its encoding, such as GBK or Latin-1, and change it with a shell command that "+
				"reads and writes that encoding. Do not convert the file unless the user has asked for that",
				target.Path)
		}
	}
	return nil
}

// isPlanFile reports whether a path without links is in one of the folders where OpenCode keeps plans.
func (g *Gate) isPlanFile(path string) bool {
	return filepath.Ext(path) == ".md" && slices.Contains([]string{
		filepath.Join(g.tree().Root, ".opencode", "plans"),
		workspace.Resolve(filepath.Join(db.Folder(g.process.Launcher.Env), "plans")),
		workspace.Resolve(filepath.Join(g.home, ".opencode", "plan")),
	}, filepath.Dir(path))
}

// isUTF8 is also true of what is no file.
func isUTF8(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return true
	}
	content, _ := os.ReadFile(path) // The tool will say if it cannot be read.
	return utf8.Valid(content)
}

// credentialsIn returns the files of those that a call names, also through a link. A search counts
// if it is aimed at one, or at a folder of them.
func (g *Gate) credentialsIn(ctx context.Context, call opencode.ToolCall) (paths []string) {
	input := rawjson.Value(call.Input)
	targets := live.Targets(input, call.Dir, g.home)
	if targets == nil {
		targets = []live.Target{{Path: call.Dir}}
	}
	for _, target := range targets {
		resolved := workspace.Resolve(target.Path)
		switch info, err := os.Stat(resolved); {
		case err != nil || info.IsDir() && call.Tool != "grep": // There is nothing to give away but names.
		case !info.IsDir() && (g.isCredential(target.Path) || g.isCredential(resolved)),
			info.IsDir() && g.isCredential(filepath.Join(resolved, "anything")):
			paths = append(paths, resolved)
		case info.IsDir():
			paths = append(paths, g.credentialsIncluded(ctx, resolved, input.Get("include").Text())...)
		}
	}
	return paths
}

// credentialsIncluded returns the files in a folder that a search's pattern takes in, which it does even
// if git ignores them. Most patterns could match none, and cost no look at the folder.
func (g *Gate) credentialsIncluded(ctx context.Context, folder, pattern string) (paths []string) {
	matches := func(name string) bool { return doublestar.MatchUnvalidated(path.Base(pattern), name) }
	typical := []string{".env", ".env.local", "a.env", ".npmrc", "a.pem", "a.key", "credentials.json", "id_rsa"}
	if pattern == "" ||
		!slices.ContainsFunc(typical, matches) && !g.isCredential(strings.ReplaceAll(pattern, "*", "a")) {
		return nil
	}
	_ = filepath.WalkDir(folder, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // The search cannot read it either.
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular() && matches(entry.Name()) && g.isCredential(file):
			paths = append(paths, file)
		}
		return ctx.Err()
	})
	return paths
}

// isCredential leaves out the folders above the workspace, whose names say nothing of what is in it.
func (g *Gate) isCredential(path string) bool {
	if name, err := filepath.Rel(filepath.Dir(g.tree().Root), path); err == nil && filepath.IsLocal(name) {
		path = name
	}
	return secret.IsCredentialFile(strings.TrimPrefix(filepath.ToSlash(path), "/"))
}

// onlyReads reports whether a call runs a command that is known to, in a shell that we can parse.
func (g *Gate) onlyReads(ctx context.Context, call opencode.ToolCall) bool {
	command := rawjson.Value(call.Input).Get("command").Text()
	if live.KindOf(call.Tool) != schema.KindCommand || runtime.GOOS == "windows" || !OnlyReads(command) {
		return false
	}
	launcher := g.process.Launcher
	shells := []string{launcher.Env.Get("SHELL")}
	if slices.Contains([]string{"fish", "nu"}, filepath.Base(shells[0])) { // OpenCode takes bash or zsh in their place.
		shells = nil
	}
	snapshot, err := config.Read(ctx, launcher.Workspace(g.process.CLI, call.Dir), config.Keep)
	for _, document := range snapshot.Documents {
		shells = append(shells, document.Shell)
	}
	return err == nil && !slices.ContainsFunc(shells, func(shell string) bool {
		return shell != "" && !slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(shell))
	})
}
