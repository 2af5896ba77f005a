package journal

import (
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// shownVersion is a file as the turn's latest card has left it.
type shownVersion struct {
	version checkpoint.Version
	at      time.Time
}

// Show returns the changes for the card of the oldest action with the key that has not had one. Calls
// that ran at once may have seen the same change. Each is given once, so that a file's cards add up.
func (r *Recorder) Show(key string) (changes []checkpoint.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unshown[key]) == 0 {
		return nil
	}
	call := r.unshown[key][0]
	r.unshown[key] = r.unshown[key][1:]

	isCommand := call.Root != ""
	var others claims
	if isCommand && call.Changes != nil {
		others = claimsOf(r.journal.others(r.job, call.Since, call.Ended))
	}
	for _, c := range call.Changes {
		if c.IsOfFolder() ||
			isCommand && (r.isEditedAlongside(call, c) || others.have(effectOf(call, c), c.Evidence+1)) {
			continue
		}
		shown := shownVersion{c.After, call.Ended}
		if earlier := r.shown[c.Path]; earlier.at.After(call.Since) {
			c.Before = earlier.version
			if earlier.at.After(call.Ended) {
				shown = earlier
				c.After = earlier.version
			}
		}
		r.shown[c.Path] = shown
		if c.Before != c.After || !isCommand {
			changes = append(changes, c.Change)
		}
	}
	return changes
}

// isEditedAlongside reports whether a change that a command has seen is that of an edit whose card is yet to come.
func (r *Recorder) isEditedAlongside(command Call, c Change) bool {
	for _, calls := range r.unshown {
		for _, call := range calls {
			isSame := func(edit Change) bool { return edit.Change == c.Change }
			if call.Root == "" && call.Ended.After(command.Since) && slices.ContainsFunc(call.Changes, isSame) {
				return true
			}
		}
	}
	return false
}

// Content returns that of a version in one of the changes that [Recorder.Show] has given.
func (r *Recorder) Content(v checkpoint.Version) ([]byte, error) { return r.pack.Get(v) }

// ForgetCards begins a new turn, whose cards stand apart from the earlier ones.
func (r *Recorder) ForgetCards() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.unshown)
	clear(r.shown)
	clear(r.edited)
}
