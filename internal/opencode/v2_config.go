package opencode

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// logTail is how much of V2's log is searched. V2 repeats its complaints
// whenever it reads a config.
const logTail = 128 << 10

// v2Config tells the user, once in each chat, what V2 has skipped of their
// config. V2 carries on without it, perhaps with other models and permissions,
// and says so only in its log.
type v2Config struct {
	launcher *Launcher
	roster   *roster
	started  time.Time

	mu   sync.Mutex
	told map[string][]string // by session
}

func (*v2Config) Wants() []string { return append(openingMethods(), acp.MethodPrompt) }

func (s *v2Config) FromClient(m acp.Message, link *acp.Link) {
	if m.Method() == acp.MethodPrompt {
		s.tell(m, link)
	}
	link.ToAgent(m)
}

func (s *v2Config) FromAgent(m acp.Message, link *acp.Link) {
	if m.Method() == acp.MethodPrompt {
		s.tell(m, link) // The log is written in batches, and may have been behind.
	} else if err := m.Err(); err != nil && m.Get("error", "data", "errorName") != nil {
		if faults := s.faults(m); len(faults) > 0 {
			m = m.With(err.Error()+". OpenCode skipped some of its config: "+strings.Join(faults, "; "), "error", "message")
		}
	}
	link.ToClient(m)
}

func (s *v2Config) tell(m acp.Message, link *acp.Link) {
	faults := s.faults(m)
	if len(faults) == 0 {
		return
	}
	s.mu.Lock()
	told := s.told[m.Session()]
	faults = slices.DeleteFunc(faults, func(fault string) bool { return slices.Contains(told, fault) })
	s.told[m.Session()] = append(told, faults...)
	s.mu.Unlock()
	if len(faults) > 0 {
		detail := "```\n" + strings.Join(faults, "\n") + "\n```\nOpenCode goes on without these settings until they are mended."
		link.ToClient(card{m.Session(), rand.Text(), "OpenCode skipped some of its config"}.show(cardFailed, detail))
	}
}

// faults lists what is wrong with the configs of m's workspace as they are now,
// or nothing if they cannot be read.
func (s *v2Config) faults(m acp.Message) []string {
	dir := s.roster.setupOf(m).Get("cwd").Text()
	if dir == "" {
		return nil
	}
	faults, _ := fromDisk(context.Background(), s.launcher, dir, glanceLimit, func() []string { return s.faultsIn(dir) })
	return faults
}

func (s *v2Config) faultsIn(dir string) (faults []string) {
	env := s.launcher.Env
	logged := recentComplaints(env)
	for _, config := range (&v2{}).layout(env, dir).configs(env) {
		if config.fault != "" { // Our own reading is sooner, and knows the line.
			faults = append(faults, Complaint{Source: config.path, Text: config.fault}.String())
			continue
		}
		for _, c := range logged {
			if c.Source == config.path && !c.Harmless && c.at.After(s.started) && unchangedSince(c.Source, c.at) {
				faults = append(faults, presentable([]byte(c.String())))
			}
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

func unchangedSince(path string, moment time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && !info.ModTime().After(moment)
}

func recentComplaints(env environ.Env) (complaints []Complaint) {
	log, err := os.Open(filepath.Join(logFolder(env), "opencode.log"))
	if err != nil {
		return nil
	}
	defer log.Close()
	_, _ = log.Seek(-logTail, io.SeekEnd) // A shorter one is read from its start.
	tail, _ := io.ReadAll(io.LimitReader(log, logTail))
	for line := range strings.Lines(string(tail)) {
		if complaint, ok := complaintIn(line); ok {
			complaints = append(complaints, complaint)
		}
	}
	return complaints
}
