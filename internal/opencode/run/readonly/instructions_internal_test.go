package readonly

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly/secrets"
)

func TestWhichInstructionsAreWithheld(t *testing.T) {
	t.Parallel()
	cli := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	for name, c := range map[string]struct {
		files    []string
		link     string // where AGENTS.md leads
		patterns string
		dir      string
		want     bool
	}{
		"none":                            {},
		"a plain one":                     {files: []string{"AGENTS.md"}},
		"an ignored one":                  {files: []string{"CLAUDE.md"}, want: true},
		"an ignored one that goes unread": {files: []string{"AGENTS.md", "CLAUDE.md"}},
		"an ignored one above":            {files: []string{"CLAUDE.md"}, dir: "docs [en]", want: true},
		"a link to a plain file":          {link: "docs [en]/rules.md"},
		"a link to a secret":              {link: ".env", want: true},
		"a link that leads outside":       {link: "../home/rules.md", want: true},
		"a link that leads nowhere":       {link: "gone.md"},
		"plain files by pattern":          {patterns: `"*.md", "https://localhost/.env", "["`, dir: "docs [en]"},
		"a secret by name":                {patterns: `"./.env"`, want: true},
		"a secret above, by name":         {patterns: `"../.env"`, dir: "docs [en]", want: true},
		"a secret by pattern":             {patterns: `"**/*.{md,txt}"`, dir: "docs [en]", want: true},
		"the user's own file":             {patterns: `"~/rules.md"`},
		"the user's own secret":           {patterns: `"~/*.env"`, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			rig := testenv.NewRig(t, cli.Path)
			for _, name := range append(c.files, ".env", "docs [en]/rules.md", "private/deep/notes.txt", "../home/rules.md", "../home/keys.env") {
				rig.Write(name, "text\n")
			}
			rig.Write(".gitignore", "CLAUDE.md\nprivate/\n")
			rig.Write("opencode.json", `{"instructions": [`+c.patterns+`]}`)
			if c.link != "" && os.Symlink(c.link, filepath.Join(rig.Workspace, "AGENTS.md")) != nil {
				t.Skip("this user cannot make symbolic links")
			}
			dir := filepath.Join(rig.Workspace, c.dir)
			launcher := generations.NewLauncher(rig.Env, func() string { return cli.Path }, slog.New(slog.DiscardHandler))
			snapshot, err := opencode.ReadConfig(t.Context(), launcher, dir, config.Keep)
			testenv.Check(t, err)
			tools := toolbox{dir, func(ctx context.Context) (*secrets.Policy, error) { return secrets.Load(ctx, launcher, dir) }}
			if got, err := tools.withholdsInstructions(t.Context(), snapshot); got != c.want || err != nil {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}
