package v2

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// v2Config tells the user, once in each chat, what V2 has skipped of their
// config. V2 carries on without it, perhaps with other models and permissions,
// and says so only in its log.
type v2Config struct {
	driver *driver
	roster *opencode.Roster

	mu   sync.Mutex
	told map[string][]string // by session
}

func (*v2Config) Wants() []string { return append(opencode.OpeningMethods(), acp.MethodPrompt) }

func (s *v2Config) FromClient(m acp.Message, link *acp.Link) {
	if m.Method() == acp.MethodPrompt {
		s.tell(m, link)
	}
	link.ToAgent(m)
}

func (s *v2Config) FromAgent(m acp.Message, link *acp.Link) {
	if m.Method() == acp.MethodPrompt {
		s.tell(m, link) // The log is written in batches, and may have been behind.
	} else if refusal, refused := errors.AsType[*acp.Error](m.Err()); refused {
		m = m.With(s.driver.Explain(context.Background(), s.dirOf(m), refusal).Error(), "error", "message")
	}
	link.ToClient(m)
}

func (s *v2Config) tell(m acp.Message, link *acp.Link) {
	faults := s.driver.SkippedConfig(context.Background(), s.dirOf(m))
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
		link.ToClient(opencode.NewCard(m.Session(), rand.Text(), "OpenCode skipped some of its config").Show(opencode.CardFailed, detail))
	}
}

func (s *v2Config) dirOf(m acp.Message) string { return s.roster.SetupOf(m).Get("cwd").Text() }
