package opencode

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/product"
)

// SetAside keeps a session from being any process's [Process.LatestSession]
// until it is put back or deleted, which a kill can prevent.
func (p *Process) SetAside(session string) {
	if err := state.WriteFile(p.launcher.asideFile(session), nil); err != nil {
		p.launcher.Log.Warn("a job's session may be taken for the user's latest", "error", err)
	}
}

// PutBack undoes [Process.SetAside], if that was called.
func (p *Process) PutBack(session string) { _ = os.Remove(p.launcher.asideFile(session)) }

func (l *Launcher) asideFile(session string) string {
	return filepath.Join(l.StateDir, "aside", fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))))
}

func (l *Launcher) isAside(session listedSession) bool {
	_, probed := session.probedAt()
	_, err := os.Stat(l.asideFile(session.ID))
	return probed || err == nil
}

const probeMarkPrefix = product.Name + "-probe-"

// probeMark is a folder that a probe's session asks for, so that it can be told
// from the user's and from other probes' without its id. It need not exist.
func probeMark(asked time.Time) string {
	folder, _ := filepath.Abs(fmt.Sprint("/", probeMarkPrefix, asked.UnixNano()))
	return folder
}

// probedAt returns the time in the session's [probeMark], if it has one and is
// as the probe left it. OpenCode's own --continue can make it the user's.
func (s listedSession) probedAt() (asked time.Time, ok bool) {
	// The first title ends with the time of creation.
	if len(s.Folders) != 1 || !strings.HasSuffix(s.Title, " "+s.Updated) {
		return time.Time{}, false
	}
	digits, marked := strings.CutPrefix(filepath.Base(s.Folders[0]), probeMarkPrefix)
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	return time.Unix(0, nanoseconds), marked && err == nil
}
