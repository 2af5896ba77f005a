package journal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

const (
	// BriefCommand is how long a command may run for all changes meanwhile to count as its own.
	BriefCommand = 2 * time.Second
	// checkpointLimit is for a slow disk. A tree within the limits takes seconds.
	checkpointLimit = time.Minute
)

// Action is a tool call that is about to run.
type Action struct {
	// Key tells it from the other calls that run. A provider may use it again later.
	Key string
	// Targets are the files that an editing tool is to write.
	Targets []string
	// Command is the text of a call that may change any file, and Dir is where it runs.
	Command, Dir string
	// Detached is set if the command goes on after the call has returned.
	Detached bool
}

// Recorder writes a chat's calls to its journal. It is safe for concurrent use.
type Recorder struct {
	journal Journal
	job     Job
	tree    *checkpoint.Tree
	pack    *checkpoint.Pack

	// mu is held while files are read, so that the calls' times tell the order of their versions.
	mu          sync.Mutex
	running     map[string]*running
	latest      *checkpoint.Checkpoint
	latestEnded time.Time
	began       time.Time // the latest call
	// edited has each file as the latest editing tool of this turn has left it.
	edited map[workspace.Path]checkpoint.Version
	// unshown has the calls that have ended, until [Recorder.Show] takes them. It is nil if nobody will.
	unshown map[string][]Call
	shown   map[workspace.Path]shownVersion
}

type running struct {
	Action
	call Call
	// started is when it was let run, which may be well after it began with a checkpoint.
	started time.Time
	before  *checkpoint.Checkpoint
	targets []Change
	// isRecorded is set once an end has been, though a later one may still replace that.
	isRecorded bool
}

// Recorder returns one for calls in a tree. With shows, each call that ends is kept for [Recorder.Show].
func (j Journal) Recorder(tree *checkpoint.Tree, job Job, shows bool) *Recorder {
	r := &Recorder{
		journal: j,
		job:     job,
		tree:    tree,
		pack:    checkpoint.OpenPack(j.folder),
		running: map[string]*running{},
		edited:  map[workspace.Path]checkpoint.Version{},
	}
	if shows {
		r.unshown = map[string][]Call{}
		r.shown = map[workspace.Path]shownVersion{}
	}
	return r
}

// Begin keeps what an action may change. After an error the action can still run, but cannot be taken back.
func (r *Recorder) Begin(ctx context.Context, action Action) error {
	arrived := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandon(ctx, r.running[action.Key])
	if r.began = r.began.Add(time.Microsecond); r.began.Before(arrived) { // A coarse clock would name two calls alike.
		r.began = arrived
	}
	run := &running{Action: action, call: Call{Job: r.job, Began: r.began, Since: time.Now()}}
	r.running[action.Key] = run

	var err error
	switch {
	case action.Command != "":
		run.call.Root = workspace.Path(r.tree.Root)
		// Commands that come together share the checkpoint that they have waited for.
		if run.before = r.latest; r.latestEnded.Before(arrived) {
			run.before, err = r.checkpoint(ctx)
		}
		if err == nil {
			run.call.Since = run.before.Began
		}
	case action.Targets != nil:
		run.targets, err = r.keepTargets(action.Targets)
		run.call.Changes = run.targets
	}
	if head, err := r.tree.Head(ctx, r.tree.Root); err == nil {
		run.call.Heads = []Head{{workspace.Path(r.tree.Root), head}}
	}
	if err != nil {
		run.call.Gap = lang.Text(err)
	} else if action.Detached {
		run.call.Gap = lang.Sprintf("a command went on in the background")
	}
	err = cmp.Or(err, r.journal.save(run.call))
	run.started = time.Now()
	return err
}

func (r *Recorder) checkpoint(ctx context.Context) (*checkpoint.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpointLimit)
	defer cancel()
	taken, err := r.tree.Checkpoint(ctx)
	if err == nil {
		r.latest = taken
		r.latestEnded = time.Now()
	}
	return taken, err
}

// keepTargets stores files as they are, and notes the folders that would have to be made for them.
func (r *Recorder) keepTargets(paths []string) (targets []Change, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		// A tool writes through a link, but deletes or moves the link itself.
		link := filepath.Join(workspace.Resolve(filepath.Dir(path)), filepath.Base(path))
		for _, path := range []string{link, workspace.Resolve(path)} {
			for ; !seen[path]; path = filepath.Dir(path) {
				seen[path] = true
				before, content := checkpoint.Read(path)
				if before.Mode.IsDir() {
					break
				}
				targets = append(targets, Change{Change: checkpoint.Change{Path: workspace.Path(path), Before: before}})
				if err = cmp.Or(err, r.pack.Put(before, content)); before.Exists {
					break
				}
			}
		}
	}
	return targets, cmp.Or(err, r.pack.Flush())
}

// Resume is for the actions whose keys begin so, once they have waited for the user. What the user has
// changed meanwhile is then not taken for a command's work. It returns such a file if an edit would overwrite it.
func (r *Recorder) Resume(ctx context.Context, prefix string) (changed workspace.Path) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, run := range r.running {
		if !strings.HasPrefix(key, prefix) || run.isRecorded {
			continue
		}
		for _, target := range run.targets {
			now, _ := checkpoint.Read(string(target.Path))
			edited, known := r.edited[target.Path]
			if now != target.Before && (!known || now != edited) && !now.Mode.IsDir() {
				delete(r.running, key)
				run.call.Changes = nil
				run.call.Ended = time.Now()
				_ = r.journal.save(run.call) // Otherwise an undo asks about the file.
				return target.Path
			}
		}
		if run.before == nil {
			continue
		}
		if now, err := r.checkpoint(ctx); err == nil {
			run.before = now
			run.call.Since = now.Began
			run.started = time.Now()
		}
	}
	return ""
}

// End records what an action that has succeeded has changed. It does not wait for the checkpoint
// after a command, so that the model can be asked meanwhile. The recorder's other methods do.
func (r *Recorder) End(ctx context.Context, key string) {
	now := time.Now()
	r.mu.Lock()
	run := r.running[key]
	delete(r.running, key)
	finish := func() {
		defer r.mu.Unlock()
		if run != nil {
			r.record(context.WithoutCancel(ctx), run, now, true)
		}
	}
	if run != nil && run.before != nil {
		go finish()
		return
	}
	finish()
}

// Abandon is [Recorder.End] for an action that has failed. That news may be so late that another
// action has the key by now, so a later End still counts.
func (r *Recorder) Abandon(ctx context.Context, key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandon(ctx, r.running[key])
}

// Settle abandons all actions, and returns once everything is stored.
func (r *Recorder) Settle(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.running {
		r.abandon(ctx, run)
	}
	r.pack.Close()
}

func (r *Recorder) abandon(ctx context.Context, run *running) {
	if run != nil && !run.isRecorded {
		r.record(context.WithoutCancel(ctx), run, time.Now(), false)
	}
}

func (r *Recorder) record(ctx context.Context, run *running, ended time.Time, succeeded bool) {
	run.isRecorded = true
	call := run.call
	var err error
	if run.before != nil {
		err = r.compareTree(ctx, run, &call, ended.Sub(run.started))
	} else {
		call.Changes, err = r.compareTargets(run.targets, succeeded)
	}
	if err = cmp.Or(err, r.pack.Flush()); err != nil {
		call.Gap = lang.Text(err)
	}
	call.Ended = time.Now()
	_ = r.journal.save(call) // The call then stays without an end, and an undo says so.
	if call.Changes == nil { // An edit that has changed nothing still needs a diff that says so.
		for _, c := range run.targets {
			if c.After = c.Before; c.After.HasContent() && c.After.Mode.IsRegular() {
				call.Changes = append(call.Changes, c)
			}
		}
	}
	if r.unshown != nil && (succeeded || run.Command != "") {
		r.unshown[run.Key] = append(r.unshown[run.Key], call)
	}
}

func (r *Recorder) compareTargets(targets []Change, succeeded bool) (changes []Change, err error) {
	for _, c := range targets {
		var content []byte
		if c.After, content = checkpoint.Read(string(c.Path)); c.After == c.Before {
			continue
		}
		if succeeded {
			c.Evidence = Edited
			r.edited[c.Path] = c.After
		}
		changes = append(changes, c)
		err = cmp.Or(err, r.pack.Put(c.After, content))
	}
	return changes, err
}

func (r *Recorder) compareTree(ctx context.Context, run *running, call *Call, took time.Duration) error {
	after, err := r.checkpoint(ctx)
	if err != nil {
		return err
	}
	changes := checkpoint.Diff(run.before, after)
	movedIn := run.before.MovedIn(changes)
	for _, c := range changes {
		change := Change{Change: c}
		switch {
		case movedIn[c.Path]: // The user is asked, however sure it is that the command has moved it.
		case run.names(string(c.Path)):
			change.Evidence = Named
		case took < BriefCommand:
			change.Evidence = Brief
		}
		if c.IsKept() {
			err = cmp.Or(err, r.copy(run.before, &change.Before), r.copy(after, &change.After))
		}
		call.Changes = append(call.Changes, change)
	}

	roots := slices.AppendSeq(slices.Collect(maps.Keys(run.before.Heads)), maps.Keys(after.Heads))
	for _, root := range slices.Compact(slices.Sorted(slices.Values(roots))) {
		if was := run.before.Heads[root]; was != after.Heads[root] {
			call.Heads = append(slices.Clip(call.Heads), Head{root, was})
		}
	}
	return err
}

// copy takes a version from a checkpoint, which is only a cache, into the journal.
func (r *Recorder) copy(from *checkpoint.Checkpoint, v *checkpoint.Version) error {
	content, err := from.Pack.Get(*v)
	if errors.Is(err, checkpoint.ErrLost) {
		v.Unkept = true
		return nil
	}
	if err != nil {
		return err
	}
	return r.pack.Put(*v, content)
}

// names reports whether a command has the path of a file as a word of its own.
func (a Action) names(path string) bool {
	relative, err := filepath.Rel(a.Dir, path)
	if err != nil {
		relative = path
	}
	command := " " + filepath.ToSlash(a.Command) + " "
	isBoundary := func(c byte) bool { return strings.IndexByte(" \t\r\n\"'`=<>|;&(),", c) >= 0 }
	for _, spelling := range []string{path, relative, "./" + relative} {
		for pieces := strings.Split(command, filepath.ToSlash(spelling)); len(pieces) > 1; pieces = pieces[1:] {
			before := pieces[0]
			after := pieces[1]
			if before != "" && after != "" && isBoundary(before[len(before)-1]) && isBoundary(after[0]) {
				return true
			}
		}
	}
	return false
}
