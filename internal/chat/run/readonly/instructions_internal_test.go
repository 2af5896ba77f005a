package readonly

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

func TestWhichInstructionsAreWithheld(t *testing.T) {
	t.Parallel()
	const v1, v2, both = fakecli.V1, fakecli.V2, fakecli.V1 + fakecli.V2
	// Paths are from the home folder. The repository is repo, and another lies in repo/private/tree.
	cases := map[string]struct {
		file, link, target string
		patterns           string
		dir                string
		on                 string // the versions that get no instructions
	}{
		"none":                           {},
		"a plain one":                    {file: "repo/AGENTS.md"},
		"an ignored one":                 {file: "repo/sub/AGENTS.md", dir: "repo/sub", on: both},
		"an ignored CLAUDE.md above":     {file: "repo/CLAUDE.md", dir: "repo/docs [en]", on: both},
		"one above a linked folder":      {file: "repo/sub/AGENTS.md", link: "door", target: "repo/sub/deep", dir: "door", on: both},
		"one above a repository":         {file: "repo/private/AGENTS.md", dir: "repo/private/tree", on: v2},
		"a denied one of the user's":     {file: ".claude/CLAUDE.md", on: both},
		"a link to a plain file":         {link: "repo/AGENTS.md", target: "repo/docs [en]/rules.md"},
		"a link to a secret":             {link: "repo/AGENTS.md", target: "repo/.env", on: both},
		"a link that leads outside":      {link: "repo/AGENTS.md", target: "rules.md", on: both},
		"a link that leads nowhere":      {link: "repo/AGENTS.md", target: "gone.md"},
		"the user's link to a plain one": {link: ".config/opencode/AGENTS.md", target: "rules.md"},
		"the user's link to a secret":    {link: ".config/opencode/AGENTS.md", target: "repo/private/notes.txt", on: both},
		"plain files by pattern":         {patterns: `"*.md", "~/rules.md", "https://localhost/.env", "["`, dir: "repo/docs [en]"},
		"a secret by name":               {patterns: `"./.env"`, dir: "repo/sub", on: both},
		"a secret by pattern":            {patterns: `"**/*.{md,txt}"`, on: both},
		"a pattern through a link":       {patterns: `"sub/*/*.txt"`, link: "repo/sub/door", target: "repo/private", on: both},
		"a secret of the user's":         {patterns: `"~/*.env"`, on: both},
		"a secret above no repository":   {patterns: `"keys.env"`, dir: "loose", on: v1},
		"a placeholder":                  {patterns: `"{env:X}"`, on: both},
		"an extended pattern":            {patterns: `"*.@(md|txt)"`, on: both},
	}
	for _, version := range []string{v1, v2} {
		cli := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
		testenv.Check(t, cli.Configure(fakecli.Config{Version: version}))
		for name, c := range cases {
			t.Run(version+"/"+name, func(t *testing.T) {
				rig := testenv.NewRig(t, cli.Path)
				at := func(name string) string { return filepath.Join(rig.Env.Home(), name) }
				for _, name := range []string{
					cmp.Or(c.file, "loose/a"), "repo/.env", "repo/docs [en]/rules.md", "repo/sub/deep/a", "repo/private/notes.txt", "rules.md", "keys.env",
				} {
					rig.Write(at(name), "text\n")
				}
				rig.Write(at("repo/.gitignore"), "CLAUDE.md\n/sub/AGENTS.md\nprivate/\n")
				rig.Git("init", at("repo"))
				rig.Git("init", at("repo/private/tree"))
				rig.Configure(`{"instructions": [` + c.patterns + `]}`)
				if c.link != "" && os.Symlink(at(c.target), at(c.link)) != nil {
					t.Skip("this user cannot make symbolic links")
				}

				dir := at(cmp.Or(c.dir, "repo"))
				launcher := generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
				snapshot, err := opencode.ReadConfig(t.Context(), launcher, dir, config.Keep)
				testenv.Check(t, err)
				rules := secrets.Rules{Base: dir, Agents: [][]config.Permission{{
					{Tool: "*", Pattern: "*", Effect: config.Allow}, {Tool: "read", Pattern: at(".claude/*"), Effect: config.Deny},
				}}}
				warning := checkInstructions(t.Context(), snapshot, secrets.New(launcher, dir, rules), nil)
				if (warning != "") != strings.Contains(c.on, version) {
					t.Errorf("got %q", warning)
				}
			})
		}
	}
}
