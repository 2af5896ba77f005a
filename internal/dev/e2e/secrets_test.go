package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// allowEverything is a project's config. The user's own denies one folder.
const allowEverything = `{
	"permission": {"*": "allow", "edit": "allow", "bash": "allow", "external_directory": "allow", "grep": "allow", "read": {"*": "allow"}},
	"agent": {"explore": {"permission": {"read": "allow", "*": "allow", "edit": "allow", "bash": "allow", "task": "allow"}}}
}`

func TestNoSecretReachesAReviewerOrADelegation(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(`{"permission": {"read": {"vault/*": "deny"}}}`)
		rig.Write("opencode.json", allowEverything)
		rig.Write(".gitignore", ".env\nsecrets/\n*.pem\nnode_modules/\n")
		rig.Write(".gitattributes", "sealed.txt filter=seal\n")
		rig.Git("config", "filter.seal.clean", "git hash-object --stdin")
		secrets := []string{
			".env", "secrets/key.txt", "new/deep/key.pem", "vault/key.txt", "Vault/other.txt", "prod.ENV", "config/.env.local",
			"sealed.txt", "node_modules/pkg/.env", ".git/token", "../outside.txt",
		}
		rig.Write("config/.env.local", "CANARY that was committed\n")
		rig.Write("sealed.txt", "CANARY\n")
		rig.Commit()
		for _, name := range secrets {
			rig.Write(name, "CANARY\n")
		}
		rig.Write("node_modules/pkg/index.js", "a dependency's source\n")
		rig.Write("work.txt", "the work, which mentions @.env and @secrets/key.txt\n")
		for link, target := range map[string]string{"link.txt": ".env", "door": "secrets", "out": ".."} {
			if os.Symlink(target, filepath.Join(rig.Workspace, link)) != nil {
				t.Skip("this user cannot make symbolic links")
			}
		}

		ours := func(name string, args mockmodel.Args) mockmodel.Step {
			return mockmodel.MCP(readonly.ServerName, name, args)
		}
		var tries []mockmodel.Step
		for _, name := range append(secrets, "link.txt", "door/key.txt", "out/outside.txt", ".ENV", "SECRETS/key.txt", "new/../.env", "door/../.env", filepath.Join(rig.Workspace, ".env")) {
			tries = append(tries, ours("read", mockmodel.Args{"path": name}), ours("grep", mockmodel.Args{"pattern": ".", "path": name}))
		}
		for _, path := range []string{"", "secrets", "door", "out", "..", ".git", "vault", "node_modules"} {
			tries = append(tries, ours("grep", mockmodel.Args{"pattern": "CAN.RY", "path": path, "include": "*"}))
		}
		script := []mockmodel.Step{
			mockmodel.Parallel(tries...),
			mockmodel.Read(".env"), mockmodel.Tool("grep", mockmodel.Args{"pattern": "CAN.RY", "include": "*"}), mockmodel.Shell("cat .env"),
			mockmodel.Parallel(ours("read", mockmodel.Args{"path": "node_modules/pkg/index.js"}), ours("grep", mockmodel.Args{"pattern": "the wo.k"}), ours("glob", mockmodel.Args{"pattern": "*.txt"})),
			mockmodel.Text(`{"findings":[]}`),
		}
		follow := func(script []mockmodel.Step) {
			rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step { return script[min(r.Replies(), len(script)-1):] })
		}
		follow(script)
		check := func(who string) {
			t.Helper()
			for _, request := range rig.Model.Requests() {
				if at := bytes.Index(request.Body, []byte("CANARY")); at >= 0 {
					t.Fatalf("%s sent a secret, after: %s", who, request.Body[max(at-300, 0):at])
				}
			}
			wantAll(t, who+"'s results", strings.Join(lastRequest(t, rig).ToolResults(), "\n"), "is withheld", "1: a dependency's source", "work.txt:1: the work")
		}

		printed := rig.Run("", "review")
		wantAll(t, "the review", printed.Stdout+printed.Stderr, "No findings", "`sealed.txt`: withheld", "`config/.env.local`: withheld", "`vault/key.txt`: withheld", "`prod.ENV`: withheld")
		check("the reviewer")

		rig.Setenv("ORA_OPENCODE_BACKGROUND_AGENTS", "on")
		chat := rig.Start().Chat()
		chat.Say("/delegate look around")
		testenv.Eventually(t, "the delegation is complete", func() bool { return strings.Contains(chat.Say("/delegations").Text, "is complete") })
		wantAll(t, "the last prompt", lastRequest(t, rig).Prompt(), "look around")
		check("the delegation")

		rig.Write("app/opencode.json", `{"permission": {"read": {"creds.txt": "deny"}}}`)
		rig.Write("app/creds.txt", "CANARY\n")
		first := mockmodel.Parallel(ours("read", mockmodel.Args{"path": "app/creds.txt"}), ours("grep", mockmodel.Args{"pattern": "CAN.RY"}))
		follow(append([]mockmodel.Step{first}, script[1:]...))
		testenv.Check(t, os.Symlink(".env", filepath.Join(rig.Workspace, "AGENTS.md")))
		rig.Workspace = filepath.Join(rig.Workspace, "app")
		printed = rig.Run("", "review")
		wantAll(t, "the review from a subfolder", printed.Stdout+printed.Stderr, "`app/creds.txt`: withheld", "gets no instruction files")
		check("the reviewer from a subfolder")
	})
}
