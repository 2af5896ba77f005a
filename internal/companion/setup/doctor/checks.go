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

func skipped(because string) Check { return Check{Status: Skipped, Summary: because} }

func (f *facts) binary() Check {
	if missing, ok := errors.AsType[*locate.NotFoundError](f.findErr); ok {
		check := Check{Status: Failed, Summary: lang.Text(missing.Cause()), Mend: lang.Text(missing.Remedy())}
		for _, path := range missing.Tried {
			check.Details = append(check.Details, lang.Sprintf("tried %s", path))
		}
		return check
	}
	if unusable, ok := errors.AsType[*locate.UnusableError](f.findErr); ok {
		return Check{Status: Failed, Summary: lang.Text(unusable.Cause()), Mend: lang.Text(unusable.Remedy())}
	}
	if f.findErr != nil {
		return Check{Status: Failed, Summary: lang.Text(f.findErr), Mend: lang.Sprintf("Run this again")}
	}
	if untested := f.generation.Untested(f.cli); untested != "" {
		return Check{
			Status: Warning, Summary: untested, Details: []string{f.cli.Path},
			Mend: lang.Sprintf("Update the plugin, or use the OpenCode that its package brings"),
		}
	}
	return Check{
		Status:  OK,
		Summary: lang.Sprintf("OpenCode %s, %s", f.cli.Version, lang.Text(f.cli.Source.Words())),
		Details: []string{f.cli.Path},
	}
}

func (f *facts) config() Check {
	mend := lang.Sprintf("Correct that and save. Ora needs no restart")
	check := Check{Status: OK}
	// If we and OpenCode complain of the same file, keep our complaint: it has the line number.
	faults := slices.DeleteFunc(slices.Clone(f.faults), func(c config.Fault) bool {
		return slices.ContainsFunc(f.files.faults, func(ours config.Fault) bool { return ours.Source == c.Source })
	})
	faults = append(faults, f.files.faults...)
	for _, fault := range faults {
		check.Details = append(check.Details, fault.String())
	}
	switch {
	case blamesConfig(f.probeErr):
		if len(check.Details) == 0 {
			check.Details = errorLines(f.probeErr)
		}
		check.Status = Failed
		check.Summary = lang.Sprintf("OpenCode refuses its config")
		check.Mend = mend
	case slices.ContainsFunc(faults, func(c config.Fault) bool { return !c.Harmless }):
		check.Status = Failed
		check.Summary = lang.Sprintf("OpenCode cannot use part of its config")
		check.Mend = mend
	case f.files.empty != nil:
		check.Status = Warning
		check.Summary = lang.Sprintf("it uses variables that are empty: %s", strings.Join(f.files.empty, ", "))
		check.Mend = lang.Sprintf("Export them in your shell's profile, then restart Ora or open a new terminal")
	case len(f.files.configs) == 0:
		check.Summary = lang.Sprintf("none, so OpenCode's defaults apply")
	default:
		check.Summary = lang.Sprintf("no errors found")
		check.Details = slices.Concat(f.files.configs, check.Details)
	}
	return check
}

func (f *facts) server() Check {
	switch {
	case blamesConfig(f.startErr):
		return Check{
			Status:  Failed,
			Summary: lang.Sprintf("OpenCode does not start with this config"),
			Mend:    lang.Sprintf("Mend the config first"),
		}
	case blamesDatabase(f.startErr):
		return Check{
			Status:  Failed,
			Summary: lang.Sprintf("OpenCode cannot use its database"),
			Details: errorLines(f.startErr),
			Mend:    databaseMend(),
		}
	case errors.Is(f.startErr, opencode.ErrMigrating) || errors.Is(f.migrationErr, opencode.ErrMigrating):
		return Check{
			Status:  Warning,
			Summary: lang.Text(opencode.ErrMigrating),
			Mend:    lang.Sprintf("Wait a few minutes, and do not start your own OpenCode meanwhile"),
		}
	case f.startErr != nil:
		return Check{
			Status:  Failed,
			Summary: lang.Sprintf("OpenCode does not start"),
			Details: errorLines(f.startErr),
			Mend:    f.seeLogs(),
		}
	case f.started > oraTimeout:
		return Check{
			Status:  Warning,
			Summary: lang.Sprintf("starts in %.0f s, and Ora waits %.0f", f.started.Seconds(), oraTimeout.Seconds()),
			Mend: lang.Sprintf(
				"If this lasts, check the network: OpenCode installs what its plugins need as it starts"),
		}
	}
	return Check{Status: OK, Summary: lang.Sprintf("starts in %.1f s", f.started.Seconds())}
}

func (f *facts) channel() Check {
	switch {
	case !f.opened:
		return skipped(lang.Sprintf("OpenCode did not open a session"))
	case f.channelErr != nil:
		return Check{
			Status:  Warning,
			Summary: lang.Sprintf("OpenCode's own server is out of reach, so some of its work will go unseen"),
			Details: errorLines(f.channelErr),
			Mend: lang.Sprintf("Check that no firewall blocks connections to 127.0.0.1, " +
				"that the temporary folder is writable, and that no policy forbids plugins"),
		}
	}
	return Check{Status: OK, Summary: lang.Sprintf("OpenCode's own server answers")}
}

func (f *facts) mcp() Check {
	if !f.opened || f.channelErr != nil {
		return skipped(lang.Sprintf("OpenCode did not tell of its MCP servers"))
	}
	check := Check{Status: OK, Summary: lang.Sprintf("%d in OpenCode's config", len(f.servers))}
	for _, server := range f.servers {
		if fault := server.Fault(); fault != "" {
			check.Status = Warning
			check.Details = append(check.Details, server.Name+": "+fault)
			check.Mend = lang.Sprintf("Mend or switch off those servers. Chats work without them")
		}
	}
	return check
}

func (f *facts) credentials() Check {
	login := lang.Sprintf("Log in with %s, or set a provider's key in the environment or the config",
		wording.Code(f.launcher.LoginLine()))
	var providers []string
	for _, model := range f.models {
		if provider := opencode.ProviderOf(model.ID); !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	check := Check{Status: OK, Summary: lang.Sprintf("providers: %s", strings.Join(providers, ", "))}
	if len(f.files.logins) > 0 {
		check.Details = []string{lang.Sprintf("logged in to %s", strings.Join(f.files.logins, ", "))}
	}
	switch {
	case f.files.loginsErr != nil:
		check.Status = Failed
		check.Summary = lang.Text(f.files.loginsErr)
		check.Mend = lang.Sprintf("Correct or remove it. %s", login)
	case f.probeErr != nil:
		return skipped(lang.Sprintf("OpenCode did not list its providers"))
	case len(providers) == 0:
		check.Status = Failed
		check.Summary = lang.Sprintf("no provider is available")
		check.Mend = login
	case slices.Equal(providers, []string{opencode.FreeProvider}) &&
		!slices.Contains(f.files.logins, opencode.FreeProvider) && f.launcher.UserEnv().Get("OPENCODE_API_KEY") == "":
		check.Status = Warning
		check.Summary = lang.Sprintf("only OpenCode's free models are available")
		check.Mend = login
	}
	return check
}

func (f *facts) model() Check {
	switch {
	case f.startErr != nil || blamesConfig(f.probeErr):
		return skipped(lang.Sprintf("OpenCode does not start"))
	case f.probeErr != nil:
		return Check{
			Status:  Failed,
			Summary: lang.Sprintf("OpenCode did not list its models"),
			Details: errorLines(f.probeErr),
			Mend:    f.seeLogs(),
		}
	case len(f.models) == 0:
		return Check{
			Status: Failed, Summary: lang.Sprintf("OpenCode offers no models"),
			Mend: lang.Sprintf("Log in to a provider, " +
				"and check that the config's enabled_providers and disabled_providers leave it in"),
		}
	}
	ids := probe.IDs(f.models)
	check := Check{Status: OK, Summary: lang.Sprintf("%d on offer, %s by default", len(ids), probe.Default(f.models))}
	named, _, _ := strings.Cut(f.files.model, "#") // a variant may follow
	if named != "" && !slices.Contains(ids, named) {
		check.Status = Warning
		check.Details = []string{lang.Sprintf("%s asks for %s, which is not on offer", f.files.modelConfig, named)}
		check.Mend = lang.Sprintf("Log in to its provider, or name one that %s lists",
			wording.Code(self.Command("models")))
	}
	return check
}

func (f *facts) logs() Check {
	// Each source of plugins has a folder of its own there.
	logs := filepath.Join(f.launcher.Env.Home(), ".ora", "plugins", "logs")
	if found, _ := fs.Glob(os.DirFS(logs), "*/ora-space.opencode/plugin.log"); len(found) == 1 {
		logs = filepath.Join(logs, found[0])
	}
	check := Check{Status: OK, Summary: lang.Sprintf("where to look"), Details: []string{
		lang.Sprintf("the plugin's log: %s", logs),
		lang.Sprintf("OpenCode's logs: %s", config.LogFolder(f.launcher.Env)),
		lang.Sprintf("our state: %s", f.launcher.StateDir),
	}}
	if err := f.launcher.Finder.CacheError(); err != nil {
		check.Status = Warning
		check.Summary = lang.Text(err)
		check.Mend = lang.Sprintf("Deleting that file loses nothing; until then each start is slower")
	}
	return check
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
