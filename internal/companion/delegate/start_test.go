package delegate

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

func TestWorkThatCannotStart(t *testing.T) {
	home := t.TempDir()
	env := environ.Env{"XDG_DATA_HOME=" + home, "XDG_STATE_HOME=" + home, "ORA_OPENCODE_MAX_JOBS=none"}
	service := Open(generations.NewLauncher(env, proctree.Local{}, func() string { return "" }, slog.New(slog.DiscardHandler)))
	owner := chat.Session{ID: "ses_a", Dir: home}

	if err := service.start(task{id: "never-told"}, owner); err == nil {
		t.Error("it started")
	}
	if err := service.start(task{id: "bad-chat"}, chat.Session{ID: "../a", Dir: home}); err == nil || !strings.Contains(err.Error(), "cannot name a folder") {
		t.Errorf("a session's id that is a path gave %v", err)
	}

	// Only one whose id the model has is owed an end.
	testenv.Check(t, service.startPromised(task{id: "already-told", prompt: "why?"}, owner))
	found, err := service.Get(Scope{Chat: owner.ID}, "already-told")
	if err != nil || found.Status != Failed || !strings.Contains(found.Error, "ORA_OPENCODE_MAX_JOBS") {
		t.Errorf("got %+v, %v", found, err)
	}
	if owed, err := service.marks.load(t.Context(), owner.ID); !slices.Equal(owed.Unannounced, []string{"already-told"}) {
		t.Errorf("the marks are %+v, %v", owed, err)
	}
}
