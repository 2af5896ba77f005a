package opencode

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
)

// command describes `opencode acp` for one launch.
func (l *Launcher) command(ctx context.Context, cli locate.CLI, gen generation, options Options) (proctree.Command, error) {
	env := l.environment(ctx, cli)
	for _, entry := range options.env {
		name, value, _ := strings.Cut(entry, "=")
		env = env.With(name, value)
	}
	if options.Configure != nil {
		var err error
		if env, err = configured(env, options.Configure); err != nil {
			return proctree.Command{}, err
		}
	}
	command := proctree.Command{Path: cli.Path, Args: []string{"acp"}, Dir: options.Dir, Env: env}
	if err := gen.prepare(&command); err != nil {
		return command, err
	}
	// The CLI's runtime unpacks libraries into the temporary folder and leaves
	// them there. TMPDIR itself stays, for what the user's commands put in it.
	if scratch, err := os.MkdirTemp(l.Env.Get("TMPDIR"), product.Name+"-"); err == nil {
		command.Scratch, command.Env = scratch, environ.Env(command.Env).With("BUN_TMPDIR", scratch)
	}
	return command, nil
}

// environment is ours, with what any run of cli needs on top.
func (l *Launcher) environment(ctx context.Context, cli locate.CLI) environ.Env {
	env := unproxiedLoopback(l.Env).With("PATH", l.Finder.ChildPath(ctx))
	if cli.Source == locate.Bundled {
		env = env.With("OPENCODE_DISABLE_AUTOUPDATE", "1")
	}
	return l.withDatabase(env, cli)
}

// unproxiedLoopback keeps a proxy from swallowing the CLI's calls to itself.
// Programs prefer different spellings, so both get all of the user's entries.
func unproxiedLoopback(env environ.Env) environ.Env {
	var hosts []string
	for host := range strings.SplitSeq(env.Get("no_proxy")+","+env.Get("NO_PROXY")+",localhost,127.0.0.1,::1", ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	if slices.Contains(hosts, "*") {
		hosts = []string{"*"} // Some programs know the star only when it stands alone.
	}
	list := strings.Join(hosts, ",")
	return env.With("no_proxy", list).With("NO_PROXY", list)
}

func configured(env environ.Env, configure func(rawjson.Value) rawjson.Value) (environ.Env, error) {
	config, err := hujson.Minimize([]byte(cmp.Or(strings.TrimSpace(env.Get(inlineConfig)), "{}") + "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON, so nothing can be added to it: %w", inlineConfig, err)
	}
	return env.With(inlineConfig, string(configure(config))), nil
}
