package delegate

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

func TestWorkThatCannotStart(t *testing.T) {
	home := t.TempDir()
	env := environ.Env{"XDG_DATA_HOME=" + home, "XDG_STATE_HOME=" + home, "ORA_OPENCODE_MAX_JOBS=none"}
	service := service{generations.NewLauncher(env, proctree.Local{}, func() string { return "" }, slog.New(slog.DiscardHandler))}
	owner := chat.Session{ID: "ses_a", Dir: home}

	if err := service.start(task{id: "never-told"}, owner); err == nil {
		t.Error("it started")
	}
	if err := service.start(task{id: "bad-chat"}, chat.Session{ID: "../a", Dir: home}); err == nil || !strings.Contains(err.Error(), "cannot name a folder") {
		t.Errorf("a session's id that is a path gave %v", err)
	}

	if owed, err := service.recordOf(owner.ID).Load(t.Context()); owed.Untold != nil || err != nil {
		t.Errorf("the record is %+v, %v", owed, err)
	}
}
