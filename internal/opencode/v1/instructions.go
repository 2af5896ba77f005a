package v1

import (
	"cmp"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

func (r rules) Instructions(env environ.Env, dir string) (files, folders []string) {
	folders = config.Upwards(dir, r.RuleBase(dir))
	global := cmp.Or(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")), config.UserFolder(env))
	return config.FirstInstructions(env, global, folders), folders
}
