package testenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

// A Rig is a sandbox with the mock model, in which a test starts the plugin
// or any other command. Its methods, and those of [Ora] and [Chat], end the
// test on an error; the embedded values have the ones that return it.
type Rig struct {
	*sandbox.Sandbox
	Model *mockmodel.Server
	// Host is the simulated Ora's behaviour. Unless they are set, its Plugin is
	// the Adapter double and its Env the sandbox's.
	Host sim.Config

	t testing.TB
}

// NewRig makes a rig whose adapter uses the CLI at cliPath, or, given "", looks
// for one by itself.
func NewRig(t testing.TB, cliPath string) *Rig {
	t.Helper()
	return NewRigIn(t, t.TempDir(), cliPath)
}

// NewRigIn is [NewRig] in a folder of the caller's.
func NewRigIn(t testing.TB, root, cliPath string) *Rig {
	t.Helper()
	model, err := mockmodel.Start()
	Check(t, err)
	t.Cleanup(model.Close)
	box, err := sandbox.New(root, model.URL)
	Check(t, err)
	r := &Rig{Sandbox: box, Model: model, Host: sim.Config{TimeScale: 6}, t: t}
	if cliPath != "" {
		r.Setenv("ORA_OPENCODE_BIN", cliPath)
	}
	// The race detector would add a second to each double's exit.
	r.Setenv("GORACE", "atexit_sleep_ms=0")
	// These two halve the cost of starting OpenCode: it has no catalogue of
	// models to convert, and Bun does not optimise code that will soon exit.
	catalogue := filepath.Join(r.Root, "catalogue.json")
	r.Write(catalogue, "{}")
	r.Setenv(catalogueVariable, catalogue)
	r.Setenv("BUN_JSC_useDFGJIT", "0")
	return r
}

const catalogueVariable = "OPENCODE_MODELS_PATH"

// LeavePermissionsToOra has them asked by ACP, as an editor's are, and not in words.
func (r *Rig) LeavePermissionsToOra() { r.Setenv("ORA_OPENCODE_PERMISSIONS", "allow") }

// UseCatalogue gives OpenCode back its own catalogue of providers and models.
func (r *Rig) UseCatalogue() { r.Env = r.Env.Without(catalogueVariable) }

// CLILog returns what OpenCode has written to its own log so far.
func (r *Rig) CLILog() string {
	log, _ := os.ReadFile(filepath.Join(r.Env.DataHome(), "opencode", "log", "opencode.log")) // There may be none yet.
	return string(log)
}

// Setenv sets a variable for whatever is started from now on.
func (r *Rig) Setenv(name, value string) { r.Env = r.Env.With(name, value) }

// Configure merges JSON into OpenCode's global config.
func (r *Rig) Configure(patch string) {
	r.t.Helper()
	Check(r.t, r.Sandbox.Configure(patch))
}

// Write writes a file. A relative path is in the workspace.
func (r *Rig) Write(path, content string) {
	r.t.Helper()
	Check(r.t, r.Sandbox.Write(path, content))
}

// UseDeno makes the rig launch the adapter through main.js, as Ora does, and
// returns the package's root.
func (r *Rig) UseDeno() string {
	r.t.Helper()
	deno := Deno(r.t)
	root := filepath.Join(r.t.TempDir(), "paquet installé")
	Check(r.t, sim.StagePackage(root, Checkout(r.t), Double(r.t, Adapter)))
	r.Host.Plugin = sim.ThroughDeno(deno, root)
	return root
}

// Ora is the simulated host with its plugin.
type Ora struct {
	*sim.Host
	rig *Rig
}

// Start launches the plugin and makes its agent ready.
func (r *Rig) Start() *Ora {
	r.t.Helper()
	ora := r.Launch()
	Check(r.t, ora.Start(Context(r.t)))
	return ora
}

// Launch launches the plugin and waits for its registration.
//
// The test fails if the plugin breaks a rule, logs a bad envelope or has a
// data race. If it is still running at the end, it must shut down cleanly and
// leave no process. A failed test shows the plugin's log.
func (r *Rig) Launch() *Ora {
	r.t.Helper()
	config := r.Host
	if config.Plugin.Command == nil {
		config.Plugin = sim.Direct(Double(r.t, Adapter))
	}
	if config.Env == nil {
		config.Env = r.Env
	}
	host, err := sim.Launch(Context(r.t), config)
	Check(r.t, err)
	r.t.Cleanup(func() { finish(r.t, host) })
	return &Ora{host, r}
}

func finish(t testing.TB, host *sim.Host) {
	err := host.Err()
	if host.Running() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		err = errors.Join(host.Shutdown(), host.AwaitNoProcesses(ctx))
	}
	if err != nil {
		t.Error(err)
	}
	host.Close()

	var lines []string
	for _, l := range host.Logs() {
		lines = append(lines, l.Line[:min(len(l.Line), 2000)])
		if l.Fault != nil && !errors.Is(l.Fault, sim.ErrPlainText) {
			t.Errorf("Ora cannot read a log line (%v): %.300s", l.Fault, l.Line)
		}
	}
	if host.Logged("WARNING: DATA RACE") {
		t.Error("the plugin has a data race")
	}
	if t.Failed() {
		t.Logf("the plugin's log ends:\n%s", strings.Join(lines[max(0, len(lines)-200):], "\n"))
	}
}

// Subtest runs a test on the plugin and the OpenCode that are already running,
// which spares it their start. It gets a workspace of its own, and shares the
// home and the mock model with the subtests before it.
func (o *Ora) Subtest(t *testing.T, name string, test func(t *testing.T, rig *Rig, ora *Ora)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		box := *o.rig.Sandbox
		rig := *o.rig
		workspace, err := box.NewWorkspace(name)
		Check(t, err)
		box.Workspace = workspace
		rig.Sandbox = &box
		rig.t = t
		test(t, &rig, &Ora{o.Host, &rig})
	})
}

// Until waits for a condition on what has arrived from the plugin.
func (o *Ora) Until(what string, holds func() bool) {
	o.rig.t.Helper()
	if err := o.Await(Context(o.rig.t), holds); err != nil {
		o.rig.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// A Chat is a session.
type Chat struct {
	*sim.Session
	t testing.TB
}

// Chat opens a session in the rig's workspace.
func (o *Ora) Chat(servers ...sim.MCPServer) *Chat {
	o.rig.t.Helper()
	return o.ChatIn(o.rig.Workspace, servers...)
}

// ChatIn opens a session in another workspace.
func (o *Ora) ChatIn(cwd string, servers ...sim.MCPServer) *Chat {
	t := o.rig.t
	t.Helper()
	session, err := o.NewSession(Context(t), cwd, servers...)
	Check(t, err)
	return &Chat{session, t}
}

// WhyNoChat opens a chat that cannot work, and returns the error of its first turn.
func (o *Ora) WhyNoChat(cwd string, servers ...sim.MCPServer) error {
	o.rig.t.Helper()
	_, err := o.ChatIn(cwd, servers...).Prompt(Context(o.rig.t), "hello")
	return err
}

// Load attaches a chat again, also one from an earlier plugin process.
func (o *Ora) Load(chat *Chat, servers ...sim.MCPServer) *Chat {
	t := o.rig.t
	t.Helper()
	session, err := o.LoadSession(Context(t), chat.ID, chat.Cwd, servers...)
	Check(t, err)
	return &Chat{session, t}
}

// Say sends a prompt, one block for each string, and returns the finished turn.
func (c *Chat) Say(texts ...string) sim.Turn {
	c.t.Helper()
	turn, err := c.Prompt(Context(c.t), texts...)
	Check(c.t, err)
	return turn
}

// Play makes the mock model play the steps, and returns the finished turn.
func (c *Chat) Play(steps ...mockmodel.Step) sim.Turn {
	c.t.Helper()
	return c.Say(mockmodel.Script(steps...))
}

// Set picks a value, such as a model for the option "model".
func (c *Chat) Set(option, value string) {
	c.t.Helper()
	Check(c.t, c.SetOption(Context(c.t), option, value))
}

// Output is what a command printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the Adapter in the workspace, with input on its stdin.
func (r *Rig) Run(input string, args ...string) Output {
	r.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(Context(r.t), Double(r.t, Adapter), args...)
	cmd.Dir = r.Workspace
	cmd.Env = r.Env
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Git runs git in the workspace. Where there is no git, it skips the test.
func (r *Rig) Git(args ...string) {
	r.t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		r.t.Skip("git is not installed")
	}
	git := exec.Command("git", append([]string{
		"-c", "user.name=Test", "-c", "user.email=test@example.com",
	}, args...)...)
	git.Dir = r.Workspace
	git.Env = r.Env
	if output, err := git.CombinedOutput(); err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
}

// Commit commits everything in the workspace.
func (r *Rig) Commit() {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message", "Save")
}

// CreateDatabase has the user's own OpenCode 2.x open their database, which makes or migrates it.
func (r *Rig) CreateDatabase() {
	r.t.Helper()
	list := exec.CommandContext(Context(r.t), CLI(r.t, 2).Path, "auth", "list", "--standalone")
	list.Dir = r.Workspace
	list.Env = r.Env
	if output, err := list.CombinedOutput(); err != nil {
		r.t.Fatalf("%v: %s", err, output)
	}
}
