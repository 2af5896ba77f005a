package ora

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"

	"golang.org/x/time/rate"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Guard stands between Ora and everything else. Ora ends all chats on a single
// ACP message that it cannot parse or did not expect, so the guard mends what it
// can and drops the rest, and fails the one request that is affected.
type Guard struct {
	toOra, toAgent func(acp.Message)
	log            *slog.Logger
	complaints     *rate.Limiter

	mu      sync.Mutex
	pending map[acp.ID]acp.Message // what Ora waits for
}

// NewGuard returns a Guard between toOra and toAgent.
func NewGuard(toOra, toAgent func(acp.Message), log *slog.Logger) *Guard {
	return &Guard{
		toOra: toOra, toAgent: toAgent, log: log.With("target", "guard"),
		complaints: rate.NewLimiter(1, 50), pending: map[acp.ID]acp.Message{},
	}
}

// FromOra passes on a message of Ora's.
func (g *Guard) FromOra(m acp.Message) {
	if m.Kind() == acp.Request {
		g.mu.Lock()
		g.pending[m.ID()] = m.Stub()
		g.mu.Unlock()
	}
	g.toAgent(m)
}

// FromAgent passes on a message for Ora, if it is safe or can be made so.
func (g *Guard) FromAgent(m acp.Message) {
	if m.Kind() == acp.Response {
		g.answer(m)
		return
	}
	safe, err := mend(m)
	if err == nil {
		g.toOra(safe)
		return
	}
	g.complain(m, err)
	if m.Kind() == acp.Request {
		g.toAgent(m.Fail(&acp.Error{Code: acp.CodeInvalidParams, Message: "Ora cannot take this request: " + err.Error()}))
	}
}

func (g *Guard) answer(m acp.Message) {
	id := m.ID()
	g.mu.Lock()
	request, awaited := g.pending[id]
	delete(g.pending, id)
	g.mu.Unlock()
	if !awaited {
		g.complain(m, errors.New("Ora is not waiting for this answer")) //nolint:staticcheck // Ora is a name
		return
	}
	safe, err := mend(m.Answering(request))
	if err != nil {
		g.complain(m, err)
		safe = request.Fail(fmt.Errorf("OpenCode's answer could not be passed on: %w", err))
	}
	g.toOra(safe)
}

func (g *Guard) complain(m acp.Message, cause error) {
	if g.complaints.Allow() {
		g.log.Warn("kept a message from Ora", "about", cmp.Or(m.Update(), m.Method()), "error", cause)
	}
}

// mend returns m, changed as little as Ora needs.
func mend(m acp.Message) (acp.Message, error) {
	safe, err := readable(m)
	switch {
	case err != nil:
		return m, err
	case m.Kind() == acp.Response:
		return safe, nil
	case m.Kind() == acp.Request && (safe.ID() != m.ID() || !isRequestID(rawjson.Value(m.Get("id")))):
		return m, errors.New("its id is neither text nor a 64-bit integer")
	case m.Method() == acp.MethodRequestPermission:
		safe, err = mendPermission(safe)
	case m.Method() == acp.MethodUpdate:
		safe, err = mendUpdate(safe)
	}
	if err == nil && len(safe.Bytes()) > maxMessage {
		err = errTooLarge
	}
	return safe, err
}

// readable makes m fit Ora's parser and its frames. Only a notification is
// trimmed to fit: a result or a question with parts missing would mislead.
func readable(m acp.Message) (acp.Message, error) {
	if m.Portable() && len(m.Bytes()) <= maxMessage {
		return m, nil
	}
	raw := rawjson.Repair(m.Bytes())
	if len(raw) > maxMessage && m.Kind() == acp.Notification {
		clipper := rawjson.Clipper{Limit: maxMessage}
		clipper.Add(raw)
		if raw = clipper.Result(); len(raw) <= maxMessage {
			raw = rawjson.Repair(raw) // A cut may have parted a surrogate pair.
		}
	}
	if len(raw) > maxMessage {
		return m, errTooLarge
	}
	repaired, err := acp.Parse(raw)
	if err == nil && m.Kind() == acp.Response {
		repaired = repaired.Answering(m)
	}
	return repaired, err
}

func isRequestID(id rawjson.Value) bool {
	_, err := strconv.ParseInt(string(id), 10, 64)
	return id.IsString() || err == nil && string(id) != "-0"
}
