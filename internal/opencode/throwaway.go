package opencode

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/state"
)

// MarkThrowaway keeps a session that is going to be deleted from being any
// process's [Process.LatestSession] meanwhile, or for good if we are killed.
func (p *Process) MarkThrowaway(session string) {
	if err := state.WriteFile(p.launcher.throwawayFile(session), nil); err != nil {
		p.launcher.Log.Warn("a temporary session may be taken for the user's latest", "error", err)
	}
}

func (l *Launcher) throwawayFile(session string) string {
	return filepath.Join(l.StateDir, "throwaway", fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))))
}

func (l *Launcher) isThrowaway(session listedSession) bool {
	_, probed := session.probedAt()
	_, err := os.Stat(l.throwawayFile(session.ID))
	return probed || err == nil
}

const probeMarkPrefix = product.Name + "-probe-"

// probeMark is a folder that a probe's session asks for, so that it can be told
// from the user's and from other probes' without its id. It need not exist.
func probeMark(asked time.Time) string {
	folder, _ := filepath.Abs(fmt.Sprint("/", probeMarkPrefix, asked.UnixNano()))
	return folder
}

// probedAt returns the time in the session's [probeMark], if it has one.
func (s listedSession) probedAt() (asked time.Time, ok bool) {
	if len(s.Folders) != 1 {
		return time.Time{}, false
	}
	digits, marked := strings.CutPrefix(filepath.Base(s.Folders[0]), probeMarkPrefix)
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	return time.Unix(0, nanoseconds), marked && err == nil
}
