package opencode

import (
	"context"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// historyLimit is short of the 45 s of silence after which Ora resends a prompt.
const historyLimit = 35 * time.Second

// Utterance is the text of one message of the user's or the assistant's.
type Utterance struct {
	ID      string    `json:"id"`
	ByUser  bool      `json:"byUser"`
	Text    string    `json:"text"`
	Created time.Time `json:"created"`
}

// Conversation is one that was held elsewhere, to be imported.
type Conversation struct {
	Dir, Title string
	// Model is the one to go on with, as provider/model.
	Model string
	// Messages begin with one of the user's.
	Messages []PastMessage
}

// PastMessage is one side's turn in a [Conversation].
type PastMessage struct {
	// Model wrote it, as provider/model. It is "" for the user.
	Model string
	Text  string
}

// History returns all that was said in a session, oldest first, also before a
// compaction, whose summary it leaves out. The session need not be open.
//
// It does not use session/load, whose replay has no times and changes a live
// session: V1 forgets its mode, and V2 attaches it anew.
func (p *Process) History(ctx context.Context, dir, session string) ([]Utterance, error) {
	// The id goes into a URL or a command line.
	if !strings.HasPrefix(session, "ses") || strings.ContainsAny(session, `/\`) {
		return nil, lang.Errorf("%q is not the id of a session, which looks like ses_4f9a0c", session)
	}
	ctx, cancel := context.WithTimeout(ctx, historyLimit)
	defer cancel()
	history, err := p.Backend.History(ctx, Session{session, dir})
	if err != nil {
		return nil, lang.Errorf("could not read the history of %s: %w", session, err)
	}
	return history, nil
}
