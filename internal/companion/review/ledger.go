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
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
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
	Dismissed Status = "dismissed"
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
	// Seen is the digest of its line when it was last found there.
	Seen string `json:"seen"`
	// Aside is set if only reviews of single commits have found it, which need not be the branch's.
	Aside     bool   `json:"aside,omitempty"`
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

// follow moves the entries of files that a change has renamed.
func (b *book) follow(c change.Change) {
	for now, before := range c.Renamed {
		for i := range b.Entries {
			if b.Entries[i].File == before {
				b.Entries[i].File = now
			}
		}
	}
}

// recognise gives each finding the number that it has had before, or 0. It comes with the number that the
// reviewer says it repeats, which counts only within one file. Seen gives the digest of its line.
func (b *book) recognise(findings []Finding, seen func(Finding) string) {
	claimed := slices.Clone(findings)
	for i := range findings {
		findings[i].Number = 0
	}
	taken := map[int]bool{}
	for _, isSame := range []func(Finding, entry) bool{
		func(f Finding, e entry) bool { return f.gist() == e.gist() && f.Line == e.Line },
		func(f Finding, e entry) bool { return f.Number == e.Number && f.File == e.File },
		// A title such as "Unchecked error" fits many lines, and a dismissal must not hide the others.
		func(f Finding, e entry) bool { return f.gist() == e.gist() && (!e.Dismissed || seen(f) == e.Seen) },
	} {
		for i, f := range claimed {
			at := slices.IndexFunc(b.Entries, func(e entry) bool {
				return !taken[e.Number] && isSame(f, e) && (!e.Dismissed || e.Severity.AtLeast(f.Severity))
			})
			if at >= 0 && findings[i].Number == 0 {
				findings[i].Number = b.Entries[at].Number
				findings[i].Status = Open
				taken[b.Entries[at].Number] = true
			}
		}
	}
}

// enter numbers a result's new findings, and notes how the others have fared.
func (r *reviewer) enter(result *Result, seen func(Finding) string) error {
	state.Prune(filepath.Dir(r.ledger.file.Path), ledgerKeptFor)
	aside := r.options.Follows == FollowsNothing
	return r.ledger.file.Update(func(b *book) error {
		if !aside {
			b.follow(r.change)
		}
		isFirst := b.Last == 0
		for i := range result.Findings {
			f := &result.Findings[i]
			if e := b.entry(f.Number); e != nil {
				if !aside {
					*e = entry{Finding: *f, Seen: seen(*f), Dismissed: e.Dismissed, Why: e.Why}
				}
				continue
			}
			b.Last++
			f.Number = b.Last
			if !isFirst {
				f.Status = New
			}
			b.Entries = append(b.Entries, entry{Finding: *f, Seen: seen(*f), Aside: aside})
		}
		for _, f := range result.Earlier {
			b.Entries = slices.DeleteFunc(b.Entries, func(e entry) bool {
				return e.Number == f.Number && f.Status == Gone
			})
		}
		return nil
	})
}
