package opencode

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
)

// A Subcommand is a run of the CLI that ends by itself, such as an export.
type Subcommand struct {
	// Options that are about ACP do not apply.
	Options
	Args []string
	// File, if set, is written to a temporary file, whose path is the last argument.
	File []byte
}

// Run runs a subcommand and, if it succeeds, gives its output to read. A
// subcommand that fails gives an [*ExitError].
func (l *Launcher) Run(ctx context.Context, cli locate.CLI, sub Subcommand, read func(stdout io.Reader) error) error {
	if !sub.NoHistory {
		if err := l.copyDatabase(ctx, cli); err != nil {
			return err
		}
		defer l.awaitDatabase(ctx, cli)()
		lock, err := l.lockMigration(ctx, cli)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	command, err := l.command(ctx, cli, sub.Options, sub.Args...)
	if err != nil {
		return err
	}
	if command.Scratch == "" {
		return lang.Errorf("cannot make a temporary folder for OpenCode: check TMPDIR")
	}
	// The folder goes with the command, except on Windows, where our open file holds it back.
	defer os.RemoveAll(command.Scratch)
	if sub.File != nil {
		path := filepath.Join(command.Scratch, "input.json")
		if err := os.WriteFile(path, sub.File, 0o600); err != nil {
			return err
		}
		command.Args = append(command.Args, path)
	}
	// The CLI may exit before a pipe has taken all that it wrote.
	stdout, err := os.CreateTemp(command.Scratch, "output")
	if err != nil {
		return err
	}
	defer stdout.Close()
	command.StdoutFile = stdout.Name()
	command.StopWithSignal = true // It does not read stdin, so closing that would not stop it.

	_, stderr, exit, err := proctree.Output(ctx, l.Spawner, command)
	if err != nil {
		return err
	}
	if exit != (proctree.Exit{}) {
		log := newStderrLog(l.Log)
		log.read(bytes.NewReader(stderr), nil)
		log.finish()
		return &ExitError{Exit: exit, Stderr: log.tail()}
	}
	return read(stdout)
}

// Spawn starts a subcommand that runs until it is stopped.
func (l *Launcher) Spawn(
	ctx context.Context, cli locate.CLI, options Options, args ...string,
) (proctree.Process, error) {
	if err := l.lockMigrationUntilOver(ctx, cli); err != nil {
		return nil, err
	}
	command, err := l.command(ctx, cli, options, args...)
	if err != nil {
		return nil, err
	}
	command.StopWithSignal = true
	return l.Spawner.Spawn(command)
}

// Terminal is where a CLI talks to the user.
type Terminal struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Login runs OpenCode's own login.
func (l *Launcher) Login(ctx context.Context, args []string, terminal Terminal) error {
	cli, err := l.Find(ctx)
	if err != nil {
		return err
	}
	if err := l.attend(ctx, cli, slices.Concat(l.GenerationOf(cli).Login, args), terminal); err != nil {
		return lang.Errorf("the login did not finish: %w", err)
	}
	return nil
}

// Attend runs the CLI in a terminal, on the database that a chat would use. Its exit status is in an [exec.ExitError].
func (l *Launcher) Attend(ctx context.Context, args []string, terminal Terminal) error {
	cli, err := l.Find(ctx)
	if err != nil {
		return err
	}
	flag := l.GenerationOf(cli).Standalone
	flags := slices.Index(append(slices.Clip(args), "--"), "--")
	if flag != "" && !slices.Contains(args, flag) && !slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "--server")
	}) {
		// Only some subcommands take it.
		help := Subcommand{
			Options: Options{NoHistory: true, NoPrompts: true},
			Args:    append(slices.Clone(args[:flags]), "--help"),
		}
		_ = l.Run(ctx, cli, help, func(stdout io.Reader) error { // The CLI itself will say what is wrong.
			if text, _ := io.ReadAll(stdout); bytes.Contains(text, []byte("\n  "+flag)) {
				args = slices.Insert(slices.Clone(args), flags, flag)
			}
			return nil
		})
	}
	return l.attend(ctx, cli, args, terminal)
}

func (l *Launcher) attend(ctx context.Context, cli locate.CLI, args []string, terminal Terminal) error {
	if err := l.copyDatabase(ctx, cli); err != nil {
		return err
	}
	if err := l.lockMigrationUntilOver(ctx, cli); err != nil {
		return err
	}
	// Its own /undo needs its snapshots, which only a prompt of ours goes without.
	command, err := l.command(ctx, cli, Options{NoPrompts: true}, args...)
	if err != nil {
		return err
	}
	defer os.RemoveAll(command.Scratch)
	// It stays in our process group, where it can read the terminal and gets Ctrl-C.
	process := exec.Command(command.Path, command.Args...)
	process.Env = command.Env
	process.Stdin = terminal.Stdin
	process.Stdout = terminal.Stdout
	process.Stderr = terminal.Stderr
	return process.Run()
}

// command describes one run of cli.
func (l *Launcher) command(
	ctx context.Context, cli locate.CLI, options Options, args ...string,
) (proctree.Command, error) {
	env, err := l.environment(ctx, cli, options)
	if err != nil {
		return proctree.Command{}, err
	}
	command := proctree.Command{Path: cli.Path, Args: args, Dir: options.Dir, Env: env}
	if scratch, err := os.MkdirTemp(l.Env.Get("TMPDIR"), product.Name+"-"); err == nil {
		command.Scratch = scratch
	}
	if adapt := l.GenerationOf(cli).Adapt; adapt != nil {
		if err := adapt(&command); err != nil {
			os.RemoveAll(command.Scratch)
			return proctree.Command{}, err
		}
	}
	return command, nil
}

// environment is ours, with what cli and options need on top.
func (l *Launcher) environment(ctx context.Context, cli locate.CLI, options Options) (environ.Env, error) {
	env := unproxiedLoopback(l.UserEnv()).With("PATH", l.Finder.ChildPath(ctx))
	// In a commit hook this names the index being committed, which the model's git commands would write to.
	env = env.Without("GIT_INDEX_FILE")
	if cli.Source == locate.Bundled || cli.Source == locate.Installed {
		env = env.With("OPENCODE_DISABLE_AUTOUPDATE", "1")
	}
	if options.NoHistory {
		env = env.With(db.Variable, db.InMemory)
	} else if choice, _ := l.chooseDatabase(cli); choice != SharedDatabase { // copyDatabase has reported the error.
		env = env.With(db.Variable, l.OwnDatabase(cli))
	}
	for _, entry := range options.Env {
		name, value, _ := strings.Cut(entry, "=")
		env = env.With(name, value)
	}
	if options.NoMCP {
		snapshot, err := config.Read(ctx, l.Workspace(cli, options.Dir), config.Keep)
		if err != nil {
			return nil, err
		}
		env = snapshot.WithoutServers(env)
	}
	if !options.NoPrompts {
		env = config.WithoutSnapshots(env)
	}
	if options.Configure != nil {
		return config.EditInline(env, options.Configure)
	}
	return env, nil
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
