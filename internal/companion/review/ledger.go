package review

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// ledgerKeptFor is how long a branch's findings are remembered after its last review.
const ledgerKeptFor = 90 * 24 * time.Hour

// Status relates a finding to the branch's earlier reviews.
type Status string

// One is Gone only after a look at the code, and Unchecked for want of that.
const (
	New       Status = "new"
	Open      Status = "open"
	Gone      Status = "gone"
	Unchecked Status = "unchecked"
)

// A Ledger remembers the findings of one branch.
type Ledger struct{ file state.File[book] }

type book struct {
	// Last is the highest number that has been given.
	Last    int     `json:"last"`
	Entries []entry `json:"entries"`
}

type entry struct {
	Finding
	// Seen is the digest of its file when it was last found there.
	Seen      string `json:"seen"`
	Dismissed bool   `json:"dismissed,omitempty"`
	Why       string `json:"why,omitempty"`
}

// OpenLedger returns that of a branch, or with "" of the detached head, in the checkout at root.
func OpenLedger(stateDir, root, branch string) Ledger {
	if root = workspace.Resolve(root); branch != "" { // A branch is the same in all worktrees.
		root = cmp.Or(workspace.MainCheckout(root), root)
	}
	name := fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(root+"\x00"+branch)))
	return Ledger{state.File[book]{Path: filepath.Join(stateDir, "findings", name), Format: 1}}
}

// Dismiss keeps a finding from coming back, or with dismissed unset lets it.
func (l Ledger) Dismiss(number int, dismissed bool, why string) (found Finding, err error) {
	err = l.file.Update(func(b *book) error {
		e := b.entry(number)
		if e == nil {
			return lang.Errorf("this branch has no finding %d: see the numbers in its latest review", number)
		}
		e.Dismissed = dismissed
		e.Why = why
		found = e.Finding
		return nil
	})
	return found, err
}

func (b *book) entry(number int) *entry {
	if i := slices.IndexFunc(b.Entries, func(e entry) bool { return e.Number == number }); i >= 0 {
		return &b.Entries[i]
	}
	return nil
}

// recognise gives each finding the number that it has had before, or 0. The reviewer's word
// for that counts only within one file.
func (b *book) recognise(findings []Finding) {
	taken := map[int]bool{}
	for _, isSame := range []func(Finding, entry) bool{
		func(f Finding, e entry) bool { return f.gist() == e.gist() && f.Line == e.Line },
		func(f Finding, e entry) bool { return f.Number == e.Number && f.File == e.File },
		func(f Finding, e entry) bool { return f.gist() == e.gist() },
	} {
		for i, f := range findings {
			at := slices.IndexFunc(b.Entries, func(e entry) bool { return !taken[e.Number] && isSame(f, e) })
			if at >= 0 && f.Status != Open {
				findings[i].Number = b.Entries[at].Number
				findings[i].Status = Open
				taken[b.Entries[at].Number] = true
			}
		}
	}
	for i, f := range findings {
		if f.Status != Open {
			findings[i].Number = 0
		}
	}
}

// enter numbers a result's new findings, and notes how the others have fared. Seen gives a file's digest.
func (l Ledger) enter(r *Result, seen func(file string) string) error {
	state.Prune(filepath.Dir(l.file.Path), ledgerKeptFor)
	return l.file.Update(func(b *book) error {
		isFirst := b.Last == 0
		for i := range r.Findings {
			f := &r.Findings[i]
			if b.entry(f.Number) == nil {
				b.Last++
				f.Number = b.Last
				f.Status = map[bool]Status{false: New}[isFirst]
				b.Entries = append(b.Entries, entry{Finding: *f})
			}
			b.entry(f.Number).Finding = *f
			b.entry(f.Number).Seen = seen(f.File)
		}
		for _, f := range r.Earlier {
			if e := b.entry(f.Number); e != nil && f.Status == Open {
				e.Seen = seen(f.File)
			} else if f.Status == Gone {
				b.Entries = slices.DeleteFunc(b.Entries, func(e entry) bool { return e.Number == f.Number })
			}
		}
		return nil
	})
}
