package plugin

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/ora"
)

const (
	// firstReadWait is all that a host which never answers can delay us.
	firstReadWait = 250 * time.Millisecond
	readLimit     = 10 * time.Second
	codeNotFound  = -32004
)

type storageRead struct {
	Path string `json:"path"`
}

// savedSettings follows the form in Ora's settings. Ora announces no change, so
// they are read again, in the background, when the user does something new.
type savedSettings struct {
	ctx  context.Context
	conn *ora.Conn
	env  environ.Env
	log  *slog.Logger

	values     atomic.Pointer[settings.Values]
	reading    atomic.Bool
	read       context.Context // ends with the first read
	markRead   context.CancelFunc
	complaints sync.Map
}

func newSavedSettings(ctx context.Context, conn *ora.Conn, env environ.Env, log *slog.Logger) *savedSettings {
	s := &savedSettings{ctx: ctx, conn: conn, env: env, log: log}
	s.read, s.markRead = context.WithCancel(ctx)
	s.apply(nil)
	return s
}

func (s *savedSettings) current() settings.Values { return *s.values.Load() }

// first is like current, but gives the first read a moment to finish.
func (s *savedSettings) first() settings.Values {
	select {
	case <-s.read.Done():
	case <-time.After(firstReadWait):
		s.markRead()
	}
	return s.current()
}

func (s *savedSettings) refresh() {
	if s.reading.Swap(true) {
		return
	}
	go func() {
		defer s.markRead()
		defer s.reading.Store(false)
		ctx, cancel := context.WithTimeout(s.ctx, readLimit)
		defer cancel()
		var file struct {
			Content []byte `json:"bytes_base64"`
		}
		err := s.conn.Call(ctx, "ora/storage/read", storageRead{Path: "store.json"}, &file)
		if refusal, ok := errors.AsType[*jsonrpc2.Error](err); err == nil || ok && refusal.Code == codeNotFound {
			s.apply(file.Content)
		} else if s.ctx.Err() == nil {
			s.complain("could not read the saved settings", err)
		}
	}()
}

func (s *savedSettings) apply(store []byte) {
	values, err := settings.Resolve(s.env, store)
	s.values.Store(&values)
	lang.Set(values.Language)
	if err != nil {
		s.complain("a setting cannot be used", err)
	}
}

func (s *savedSettings) complain(message string, err error) {
	if _, said := s.complaints.LoadOrStore(err.Error(), true); !said {
		s.log.Warn(message, "error", err)
	}
}
