package v2

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// goWithoutVariable lets scripts, whose state folder may be new each time, go on without the
// code that OpenCode cannot run.
const goWithoutVariable = "ORA_OPENCODE_IGNORE_UNSUPPORTED"

// holdForUnsupported fails once for each set of files that the CLI goes without.
func (b *backend) holdForUnsupported(ctx context.Context, r *opencode.Request) error {
	if goWithout, _ := settings.Switch(b.Launcher.Env.Get(goWithoutVariable)); goWithout {
		return nil
	}
	unsupported := b.unsupported(ctx, r.Dir, r.Root.ID)
	// The files count by their last names, so that another worktree is not asked about again.
	// A job's message may go unread, so chats, reviewers and other runs are each told.
	key := []string{"unsupported", fmt.Sprint(r.Unattended, b.Options.Configure != nil)}
	for _, path := range unsupported {
		key = append(key, filepath.Base(filepath.Dir(path)), filepath.Base(path), fileDigest(path))
	}
	if len(unsupported) == 0 || !b.Launcher.FirstTime(key...) {
		return nil
	}
	hold := &event.Failure{
		What: lang.Sprintf("nothing was sent, because OpenCode %s cannot load these parts of your set-up, "+
			"and one of them may guard your files", b.CLI.Version),
		Words: strings.Join(unsupported, "\n"),
		Remedy: lang.Sprintf("To go on without them, send your message again. " +
			"If they are made for OpenCode 1.x, you can keep them by naming your own 1.x in the `cliPath` setting."),
	}
	if r.Unattended {
		hold.Remedy = lang.Sprintf("To go on without them, run this again or set %s=1. "+
			"If they are made for OpenCode 1.x, you can keep them by naming your own 1.x in ORA_OPENCODE_BIN.",
			goWithoutVariable)
	}
	return hold
}

// fileDigest tells apart files of the same name. It is the same for all that cannot be read.
func fileDigest(path string) string {
	content, _ := config.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

// unsupported returns what the user has set up for an open session's folder, and V2 goes without
// although it may be a guard: the paths of files, and the names of packages.
func (b *backend) unsupported(ctx context.Context, dir, session string) []string {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var plugins []string
	if err := b.call(ctx, "/failed-plugins", sessionRef{session}, &plugins); err != nil {
		for _, fault := range b.logged.all() { // The log has those of other folders too.
			if fault.Text == pluginFailed {
				plugins = append(plugins, fault.Source)
			}
		}
	}
	// A check of the config has failed before.
	files, _ := config.Read(ctx, b.Launcher.Workspace(b.CLI, dir), unreadFiles)
	return slices.Compact(slices.Sorted(slices.Values(append(plugins, files...))))
}

// unreadFiles returns the user's tools, and the configs, agents and plugins in places where only V1 looks.
func unreadFiles(s config.Snapshot) []string {
	files := config.Glob("{tool,tools}/*.{js,ts}", s.Folders...)
	configs := []string{filepath.Join(config.UserFolder(s.Env), "config.json")}
	for _, folder := range []string{config.UserFolder(s.Env), filepath.Join(s.Env.Home(), ".opencode")} {
		if !slices.Contains(s.Folders, folder) {
			configs = append(configs, config.FilesIn(folder)...)
			files = append(files, config.Glob("{plugin,plugins,tool,tools,agent,agents}/*.{js,ts,md}", folder)...)
		}
	}
	if s.Env.Get(config.LoginsVariable) != "" { // Storing its logins would make them outlast it.
		files = append(files, config.LoginsVariable)
	}
	for _, file := range configs {
		if config.SaysSomething(file) && !slices.Contains(s.Files, file) {
			files = append(files, file)
		}
	}
	return files
}
