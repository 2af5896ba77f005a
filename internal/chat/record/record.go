// Package record stores what a chat must still know after a restart. Each chat has one folder:
//
//	chats/HASH/chat.json   its [Record]
//	chats/HASH/turn.lock   held by the program that has a turn in it
package record

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// keptFor is how long a chat's folder stays after its last turn or change.
const keptFor = 180 * 24 * time.Hour

// Record is one chat's.
type Record struct {
	// Session is the chat's id, which the name of its folder does not show.
	Session string `json:"session"`
	// Mode is the agent that a command has chosen. OpenCode may forget one that no prompt has used.
	Mode string `json:"mode,omitempty"`
	// Annotations are staged for the next prompt.
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// Untold has the jobs whose end the model has yet to hear of. A job is put there as it
	// starts, so that nothing has to be running to notice when it ends.
	Untold []string `json:"untold,omitempty"`
	// Unread has the delegations whose result the model has not fetched.
	Unread []string `json:"unread,omitempty"`
	// Paid is for the chat's own requests, and JobsPaid for those of its jobs. Counted is the highest total
	// that OpenCode has given, which also has titles and what was done without us.
	Paid     schema.Bill  `json:"paid,omitempty"`
	JobsPaid schema.Bill  `json:"jobsPaid,omitempty"`
	Counted  schema.Usage `json:"counted,omitzero"`
	// Unbilled is set once a side question was asked. OpenCode (2.2.5) only logs what one costs.
	Unbilled bool `json:"unbilled,omitempty"`
	// Reports are the latest jobs that the chat has shown, with a review's text. OpenCode's history lacks them.
	Reports []opencode.Utterance `json:"reports,omitempty"`
	// Pending are texts for the front of the next prompt.
	Pending []string `json:"pending,omitempty"`
	// Mends are the changes without which a provider has refused the conversation.
	Mends []Mend `json:"mends,omitempty"`
}

// Mend is a change to each request to a model.
type Mend struct {
	Model string `json:"model"`
	// Limit, if set, is the most tokens to ask for in place of Refused. A lower one gets its own chance.
	Limit   int `json:"limit,omitempty"`
	Refused int `json:"refused,omitempty"`
	// Reasoning counts the mends so far, this one included, that leave out reasoning.
	Reasoning int `json:"reasoning,omitempty"`
	// Pieces has the hashes of those that are left out, or only shortened.
	Pieces   map[string]bool `json:"pieces,omitempty"`
	Shortens bool            `json:"shortens,omitempty"`
}

// Store holds one chat's record. Any number of processes may use it at once.
type Store struct {
	stateDir, session string
	file              state.File[Record]
}

// Open returns the store of a session. It touches no file.
func Open(stateDir, session string) Store {
	s := Store{stateDir: stateDir, session: session}
	s.file = state.File[Record]{Path: filepath.Join(s.folder(), "chat.json"), Format: 1}
	return s
}

// hash stands for the id, since ids may differ only in letter case, which some file systems ignore.
func (s Store) hash() string   { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(s.session))) }
func (s Store) folder() string { return filepath.Join(s.stateDir, "chats", s.hash()) }

// Load returns the record, which is empty if nothing has been stored. With an error, part of it may be missing.
func (s Store) Load(ctx context.Context) (Record, error) {
	unmoved := s.migrate()
	if !s.file.Exists() {
		return Record{}, unmoved
	}
	r, err := s.file.LoadSharedContext(ctx)
	return r, errors.Join(unmoved, err)
}

// Update saves what change makes of the record, unless change fails.
func (s Store) Update(change func(*Record) error) error {
	_ = s.migrate() // Load reports what could not be moved.
	return s.update(change)
}

// Change is [Store.Update] for changes that cannot fail.
func (s Store) Change(changes ...func(*Record)) error { return s.Update(always(changes...)) }

func always(changes ...func(*Record)) func(*Record) error {
	return func(r *Record) error {
		for _, change := range changes {
			change(r)
		}
		return nil
	}
}

func (s Store) update(change func(*Record) error) error {
	return s.file.Update(func(r *Record) error {
		r.Session = s.session
		return change(r)
	})
}

// Remove deletes the folder of a chat that is gone.
func (s Store) Remove() {
	_ = s.migrate()              // What is left is pruned in time.
	_ = os.RemoveAll(s.folder()) // Likewise.
}

// TurnLock returns the lock that a turn holds, and counts the chat as used.
func (s Store) TurnLock() *flock.Flock {
	if now := time.Now(); os.Chtimes(s.folder(), now, now) != nil {
		_ = os.MkdirAll(s.folder(), 0o700) // Without it, the lock fails.
	}
	return flock.New(filepath.Join(s.folder(), "turn.lock"))
}

// Prune removes the folders of chats that have long been out of use.
func Prune(stateDir string) {
	for _, folder := range []string{"chats", "modes", "delegations"} {
		state.Prune(filepath.Join(stateDir, folder), keptFor)
	}
}

// Without returns ids without those that are done.
func Without(ids []string, done ...string) []string {
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(done, id) })
}
