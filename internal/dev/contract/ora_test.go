package contract_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestOrasMethods(t *testing.T) {
	u := newUser(t)
	ora := u.Launch()
	var offered []string
	registration := ora.Registration()
	for _, method := range registration.Methods {
		offered = append(offered, "registers "+method)
	}
	for _, method := range registration.Emits {
		offered = append(offered, "emits "+method)
	}
	for _, r := range registration.Resources {
		offered = append(offered, "asks for "+r.Path+" "+r.Format+" "+r.Coordination)
	}

	call := func(method string, params map[string]any) {
		result, err := ora.Call(testenv.Context(t), method, params)
		testenv.Check(t, err)
		offered = append(offered, shape(t, method, string(result))...)
	}
	call("agent/start", map[string]any{"cwd": u.Workspace})
	testenv.Check(t, ora.Initialize(testenv.Context(t)))
	call("agent/list_models", map[string]any{"cwd": u.Workspace})
	call("agent/discover", map[string]any{"cwd": u.Workspace, "includeCommands": true})
	for _, method := range []string{"effect/coordinate", "effect/reactivate", "effect/verify_ready"} {
		call(method, map[string]any{"targetId": "skills"})
	}
	call("agent/stop", map[string]any{})
	wantPromised(t, "ora", offered)
}

func TestSlashCommands(t *testing.T) {
	u := newUser(t)
	ora := u.Start()
	chat := ora.Chat()
	ora.Until("the chat has a menu", func() bool { return len(chat.Commands()) > 0 })

	var offered []string
	fakesOwn := func(c sim.Command) bool { return c.Name == "init" || c.Name == "review" }
	for _, command := range slices.DeleteFunc(slices.Clone(chat.Commands()), fakesOwn) {
		offered = append(offered, "chat /"+command.Name)
		for _, flag := range regexp.MustCompile(`--[\w-]+`).FindAllString(command.Hint+" "+command.Description, -1) {
			offered = append(offered, "chat /"+command.Name+" "+flag)
		}
	}
	// The menu leaves out those that are seldom used.
	for _, listed := range regexp.MustCompile("(?m)^- `/([\\w-]+)").FindAllStringSubmatch(chat.Say("/help").Text, -1) {
		name := "/opencode:" + listed[1]
		if slices.Contains(offered, "chat "+name) || slices.Contains(offered, "chat /"+listed[1]) || listed[1] == "opencode" {
			continue
		}
		offered = append(offered, "chat "+name)
		for _, flag := range regexp.MustCompile(`--[\w-]+`).FindAllString(chat.Say(name+" --help").Text, -1) {
			offered = append(offered, "chat "+name+" "+flag)
		}
	}

	plugin := claudeCodePlugin(t)
	manifest := decode[struct{ Name string }](t, read(t, plugin, ".claude-plugin", "plugin.json"))
	files, err := os.ReadDir(filepath.Join(plugin, "commands"))
	testenv.Check(t, err)
	for _, file := range files {
		offered = append(offered, "claude-code /"+manifest.Name+":"+strings.TrimSuffix(file.Name(), ".md"))
	}
	wantPromised(t, "slash-commands", offered)
}

// claudeCodePlugin finds that plugin's source, whose place is no promise.
func claudeCodePlugin(t *testing.T) (folder string) {
	testenv.Check(t, filepath.WalkDir(filepath.Join(testenv.Checkout(t), "internal"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".claude-plugin" {
			folder = filepath.Dir(path)
			return fs.SkipAll
		}
		return err
	}))
	return folder
}
