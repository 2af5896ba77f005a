package v1

import (
	"cmp"
	_ "embed"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

func (r rules) Instructions(env environ.Env, dir string) (files, folders []string) {
	folders = config.Upwards(dir, r.RuleBase(dir))
	global := cmp.Or(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")), config.UserFolder(env))
	return config.FirstInstructions(env, global, folders), folders
}

//go:embed instructions.js
var instructionsPlugin []byte

// omitInstructions takes a plugin, because V1's only switch for instruction files
// (1.19.5) drops the project's whole config with them.
func omitInstructions(command *proctree.Command) (err error) {
	env := environ.Env(command.Env)
	if !slices.Contains([]string{"", "0", "false"}, strings.ToLower(env.Get("OPENCODE_PURE"))) {
		return lang.Errorf("an instruction file, such as AGENTS.md, is withheld from models, " +
			"and OpenCode 1.x needs a plugin to leave it out: unset OPENCODE_PURE")
	}
	if command.Scratch == "" {
		return lang.Errorf("there is no temporary folder")
	}
	path := filepath.Join(command.Scratch, "instructions.js")
	if err := os.WriteFile(path, instructionsPlugin, 0o600); err != nil {
		return err
	}
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	// With any plugin, V1 waits for an npm package that ours does not need. Offline, its retries take minutes.
	command.Env, err = config.AppendInline(env.With("npm_config_fetch_retries", "0"), "plugin", link.String())
	return err
}
