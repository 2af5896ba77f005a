package opencode

import "github.com/ora-space/opencode-agent/internal/base/host/environ"

// HeirEnv returns the environment in which another process of ours starts the
// same CLI as l, also where that was named in Ora's form, which it cannot read.
func (l *Launcher) HeirEnv() environ.Env {
	if path := l.override(); path != "" {
		return l.Env.With("ORA_OPENCODE_BIN", path)
	}
	return l.Env
}
