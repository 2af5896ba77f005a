package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

func (f *facts) binary() Check {
	if missing, ok := errors.AsType[*locate.NotFoundError](f.findErr); ok {
		var tried []string
		for _, path := range missing.Tried {
			tried = append(tried, lang.Sprintf("tried %s", path))
		}
		return failed(lang.Text(missing.Cause()), lang.Text(missing.Remedy()), tried...)
	}
	if unusable, ok := errors.AsType[*locate.UnusableError](f.findErr); ok {
		return failed(lang.Text(unusable.Cause()), lang.Text(unusable.Remedy()))
	}
	if f.findErr != nil {
		return failed(lang.Text(f.findErr), lang.Sprintf("Run this again"))
	}
	details := []string{f.cli.Path}
	if other := f.launcher.Finder.OfChats(f.cli); other != "" {
		details = append(details,
			lang.Sprintf("Ora's chats use another, which /opencode:doctor checks there: %s", other))
	}
	if untested := f.generation.Untested(f.cli); untested != "" {
		mend := lang.Sprintf("Update the plugin, or use the OpenCode that its package brings")
		return warned(untested, mend, details...)
	}
	return passed(lang.Sprintf("OpenCode %s, %s", f.cli.Version, lang.Text(f.cli.Source.Words())), details...)
}

func (f *facts) config() Check {
	// If we and OpenCode complain of the same file, keep our complaint: it has the line number.
	faults := slices.DeleteFunc(slices.Clone(f.faults), func(c config.Fault) bool {
		return slices.ContainsFunc(f.files.faults, func(ours config.Fault) bool { return ours.Source == c.Source })
	})
	faults = append(faults, f.files.faults...)
	var details []string
	for _, fault := range faults {
		details = append(details, fault.String())
	}
	mend := lang.Sprintf("Correct that and save. Ora needs no restart")
	switch {
	case blamesConfig(f.probeErr):
		if details == nil {
			details = errorLines(f.probeErr)
		}
		return failed(lang.Sprintf("OpenCode refuses its config"), mend, details...)
	case slices.ContainsFunc(faults, func(c config.Fault) bool { return !c.Harmless }):
		return failed(lang.Sprintf("OpenCode cannot use part of its config"), mend, details...)
	case f.files.empty != nil:
		return warned(lang.Sprintf("it uses variables that are empty: %s", strings.Join(f.files.empty, ", ")),
			lang.Sprintf("Export them in your shell's profile, then restart Ora or open a new terminal"), details...)
	case len(f.files.configs) == 0:
		return passed(lang.Sprintf("none, so OpenCode's defaults apply"), details...)
	}
	return passed(lang.Sprintf("no errors found"), slices.Concat(f.files.configs, details)...)
}

func (f *facts) server() Check {
	switch {
	case blamesConfig(f.startErr):
		return failed(lang.Sprintf("OpenCode does not start with this config"), lang.Sprintf("Mend the config first"))
	case blamesDatabase(f.startErr):
		return failed(lang.Sprintf("OpenCode cannot use its database"), databaseMend(), errorLines(f.startErr)...)
	case errors.Is(f.startErr, opencode.ErrMigrating) || errors.Is(f.migrationErr, opencode.ErrMigrating):
		return warned(lang.Text(opencode.ErrMigrating),
			lang.Sprintf("Wait a few minutes, and do not start your own OpenCode meanwhile"))
	case f.startErr != nil:
		return failed(lang.Sprintf("OpenCode does not start"), f.seeLogs(), errorLines(f.startErr)...)
	case f.started > oraTimeout:
		return warned(lang.Sprintf("starts in %.0f s, and Ora waits %.0f", f.started.Seconds(), oraTimeout.Seconds()),
			lang.Sprintf("If this lasts, check the network: OpenCode installs what its plugins need as it starts"))
	}
	return passed(lang.Sprintf("starts in %.1f s", f.started.Seconds()))
}

func (f *facts) channel() Check {
	switch {
	case !f.opened:
		return skipped(lang.Sprintf("OpenCode did not open a session"))
	case f.channelErr != nil:
		return warned(lang.Sprintf("OpenCode's own server is out of reach, so some of its work will go unseen"),
			lang.Sprintf("Check that no firewall blocks connections to 127.0.0.1, "+
				"that the temporary folder is writable, and that no policy forbids plugins"),
			errorLines(f.channelErr)...)
	}
	return passed(lang.Sprintf("OpenCode's own server answers"))
}

func (f *facts) mcp() Check {
	if !f.opened || f.channelErr != nil {
		return skipped(lang.Sprintf("OpenCode did not tell of its MCP servers"))
	}
	summary := lang.Sprintf("%d in OpenCode's config", len(f.servers))
	var faults []string
	for _, server := range f.servers {
		if fault := server.Fault(); fault != "" {
			faults = append(faults, server.Name+": "+fault)
		}
	}
	if faults != nil {
		return warned(summary, lang.Sprintf("Mend or switch off those servers. Chats work without them"), faults...)
	}
	return passed(summary)
}

func (f *facts) credentials() Check {
	login := lang.Sprintf("Log in with %s, or set a provider's key in the environment or the config",
		wording.Code(f.launcher.LoginLine()))
	var providers, details []string
	for _, model := range f.models {
		if provider := opencode.ProviderOf(model.ID); !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	if len(f.files.logins) > 0 {
		details = []string{lang.Sprintf("logged in to %s", strings.Join(f.files.logins, ", "))}
	}
	switch {
	case f.files.loginsErr != nil:
		return failed(lang.Text(f.files.loginsErr), lang.Sprintf("Correct or remove it. %s", login), details...)
	case f.probeErr != nil:
		return skipped(lang.Sprintf("OpenCode did not list its providers"))
	case len(providers) == 0:
		return failed(lang.Sprintf("no provider is available"), login, details...)
	case slices.Equal(providers, []string{opencode.FreeProvider}) &&
		!slices.Contains(f.files.logins, opencode.FreeProvider) && f.launcher.UserEnv().Get("OPENCODE_API_KEY") == "":
		return warned(lang.Sprintf("only OpenCode's free models are available"), login, details...)
	}
	return passed(lang.Sprintf("providers: %s", strings.Join(providers, ", ")), details...)
}

func (f *facts) model() Check {
	switch {
	case f.startErr != nil || blamesConfig(f.probeErr):
		return skipped(lang.Sprintf("OpenCode does not start"))
	case f.probeErr != nil:
		return failed(lang.Sprintf("OpenCode did not list its models"), f.seeLogs(), errorLines(f.probeErr)...)
	case len(f.models) == 0:
		return failed(lang.Sprintf("OpenCode offers no models"), lang.Sprintf(
			"Log in to a provider, and check that the config's enabled_providers and disabled_providers leave it in"))
	}
	ids := probe.IDs(f.models)
	summary := lang.Sprintf("%d on offer, %s by default", len(ids), probe.Default(f.models))
	named, _, _ := strings.Cut(f.files.model, "#") // a variant may follow
	if named != "" && !slices.Contains(ids, named) {
		return warned(summary,
			lang.Sprintf("Log in to its provider, or name one that %s lists", wording.Code(self.Command("models"))),
			lang.Sprintf("%s asks for %s, which is not on offer", f.files.modelConfig, named))
	}
	return passed(summary)
}

func (f *facts) logs() Check {
	// Each source of plugins has a folder of its own there.
	logs := filepath.Join(f.launcher.Env.Home(), ".ora", "plugins", "logs")
	if found, _ := fs.Glob(os.DirFS(logs), "*/ora-space.opencode/plugin.log"); len(found) == 1 {
		logs = filepath.Join(logs, found[0])
	}
	places := []string{
		lang.Sprintf("the plugin's log: %s", logs),
		lang.Sprintf("OpenCode's logs: %s", config.LogFolder(f.launcher.Env)),
		lang.Sprintf("our state: %s", f.launcher.StateDir),
	}
	if err := f.launcher.Finder.CacheError(); err != nil {
		mend := lang.Sprintf("Deleting that file loses nothing; until then each start is slower")
		return warned(lang.Text(err), mend, places...)
	}
	return passed(lang.Sprintf("where to look"), places...)
}

func (f *facts) seeLogs() string {
	return lang.Sprintf("Run `%s` in this folder to see whether it works by itself, and read the newest file in %s",
		f.cli.Typed(), config.LogFolder(f.launcher.Env))
}

func errorLines(err error) []string { return strings.Split(lang.Text(err), "\n") }

var (
	configWords = regexp.MustCompile(`(?i)config(uration)? (file|is invalid)|frontmatter`)
	schemaWords = regexp.MustCompile(`(?i)no such (column|table)|not a database|disk image is malformed`)
)

// blamesConfig reports whether the CLI failed over a broken config.
func blamesConfig(err error) bool { return err != nil && configWords.MatchString(err.Error()) }

// blamesDatabase reports whether the CLI failed over a database it cannot use.
func blamesDatabase(err error) bool { return err != nil && schemaWords.MatchString(err.Error()) }
