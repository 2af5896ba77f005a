package config

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// ModelChange is what [Workspace.SetDefaultModel] did.
type ModelChange struct {
	Model string `json:"model"`
	File  string `json:"file"`
	// Previous is what the file named before, if anything.
	Previous string `json:"previous,omitempty"`
}

// SetDefaultModel writes model into the config that decides the default: the one
// whose model is in force, or else the user's global one. No other byte of the
// file changes.
func (w Workspace) SetDefaultModel(ctx context.Context, model string) (ModelChange, error) {
	var fileErr error // only read once Read has succeeded
	file, err := Read(ctx, w, func(s Snapshot) (file editable) {
		file, fileErr = s.decidingFile()
		return file
	})
	switch {
	case err != nil:
		return ModelChange{}, err
	case fileErr != nil:
		return ModelChange{}, fileErr
	case file.path == InlineVariable:
		return ModelChange{}, lang.Errorf("%s sets the model, and overrides every file: change it there",
			InlineVariable)
	case filepath.Dir(file.path) == ManagedFolder(w.Env):
		return ModelChange{}, lang.Errorf(
			"%s sets the model for everyone on this machine: ask its administrator to change it", file.path)
	}
	change := ModelChange{Model: model, File: file.path, Previous: file.model()}
	if change.Previous == model {
		return change, nil
	}
	if err := ReplaceFile(file.path, file.withModel(model)); err != nil {
		return ModelChange{}, lang.Errorf(`%w: set "model" in %s yourself`, err, file.path)
	}
	return change, nil
}

// DefaultModel returns the default that is in force, as it is written, and the
// config that names it. The model is "" if no config that can be read does.
func (s Snapshot) DefaultModel() (model, path string) {
	file, _ := s.decidingFile()
	return file.model(), file.path
}

// decidingFile returns the config whose model is in force, or else the user's
// global one.
func (s Snapshot) decidingFile() (editable, error) {
	for _, path := range FilesIn(ManagedFolder(s.Env)) {
		if managed, _ := readEditable(path); managed.model() != "" {
			return managed, nil
		}
	}
	if inline, _ := parseEditable(InlineVariable, []byte(s.Env.Get(InlineVariable))); inline.model() != "" {
		return inline, nil
	}
	resolved, _ := realpath.Of(s.Dir)
	global, others := s.Rules.Precedence(s.Env, cmp.Or(resolved, s.Dir))
	for _, path := range slices.Backward(slices.Concat(global, others)) {
		if file, err := readEditable(path); err != nil || file.model() != "" {
			return file, err
		}
	}
	commented := global[len(global)-1]
	if _, err := os.Stat(commented); err == nil {
		return readEditable(commented)
	}
	return readEditable(global[len(global)-2])
}

// ReplaceFile changes a file of the user's in one step. Its mode stays, and so
// does a link to it.
func ReplaceFile(path string, content []byte) error {
	if target, err := realpath.Of(path); err == nil {
		path = target
	} else if _, err := os.Lstat(path); err == nil {
		return lang.Errorf("it is a link to nothing")
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	if !mode.IsRegular() {
		return lang.Errorf("the config is no ordinary file")
	}
	if mode&0o200 == 0 {
		return lang.Errorf("the config is read-only")
	}
	if err := state.WriteFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, mode.Perm())
}

// An editable is a config to be edited in place. Edits are spliced into its
// bytes, so comments, order, line endings and a BOM all stay.
type editable struct {
	path    string
	content []byte
	root    hujson.Value // its offsets are into content
	members []hujson.ObjectMember
}

// readEditable takes a file that is not there for an empty one.
func readEditable(path string) (editable, error) {
	content, err := ReadFile(path)
	if err != nil {
		return editable{}, err
	}
	if len(content) > maxFileSize {
		return editable{}, lang.Errorf("%s is over %d MiB, too large to edit: set the model there yourself",
			path, maxFileSize>>20)
	}
	return parseEditable(path, content)
}

func parseEditable(path string, content []byte) (editable, error) {
	if len(DecodeText(content)) == 0 {
		content = append(content, "{}\n"...)
	}
	// Mask what hujson would refuse, byte for byte, so that its offsets hold for content.
	masked := maskPlaceholders(content)
	if bytes.HasPrefix(masked, []byte("\ufeff")) {
		copy(masked, "   ")
	}
	for i, b := range masked {
		if b >= utf8.RuneSelf { // It may be Latin-1.
			masked[i] = '_'
		}
	}
	root, err := hujson.Parse(append(masked, '\n'))
	if err != nil {
		return editable{}, lang.Errorf("%s: %s: correct that first", path, syntaxFault(err, content))
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return editable{}, lang.Errorf("%s: it is not a JSON object: correct that first", path)
	}
	return editable{path, content, root, top.Members}, nil
}

// modelValue returns the value that counts, which is the last of its name.
func (c editable) modelValue() (hujson.Value, bool) {
	for _, member := range slices.Backward(c.members) {
		if rawjson.Value(c.source(member.Name)).Text() == "model" {
			return member.Value, true
		}
	}
	return hujson.Value{}, false
}

// model returns the default model as it is written, or "".
func (c editable) model() string {
	value, _ := c.modelValue()
	source := rawjson.Value(c.source(value))
	if source.IsString() || source.IsNull() {
		return source.Text()
	}
	return string(source)
}

func (c editable) source(v hujson.Value) []byte { return c.content[v.StartOffset:v.EndOffset] }

var (
	lineBreak = regexp.MustCompile(`\r?\n`)
	lineStart = regexp.MustCompile(`\r?\n[ \t]*$`)
)

// withModel returns the content with model in it. A new member goes last, so
// that it cannot part a comment from the member that it describes.
func (c editable) withModel(model string) []byte {
	quoted := rawjson.Encode(model)
	if old, ok := c.modelValue(); ok {
		return slices.Concat(c.content[:old.StartOffset], quoted, c.content[old.EndOffset:])
	}
	member := append([]byte(`"model": `), quoted...)
	newline := cmp.Or(string(lineBreak.Find(c.content)), "\n")
	closing := c.root.EndOffset - 1
	end := len(bytes.TrimRight(c.content[:closing], " \t\r\n"))
	if len(c.members) == 0 {
		return slices.Concat(c.content[:end], []byte(newline+"  "), member, []byte(newline), c.content[closing:])
	}

	last := c.members[len(c.members)-1]
	separator := string(lineStart.Find(last.Name.BeforeExtra))
	if separator == "" && bytes.Contains(c.content[last.Value.EndOffset:closing], []byte("//")) {
		separator = newline + "  "
	}
	comma := []byte(",")
	if last.Value.AfterExtra != nil { // That is hujson's sign of a trailing comma.
		comma = nil
		member = append(member, ',')
	}
	at := last.Value.EndOffset
	return slices.Concat(c.content[:at], comma, c.content[at:end], []byte(cmp.Or(separator, " ")),
		member, c.content[end:])
}

// EmptyVariables returns the variables that the configs name, and that have no value.
func (s Snapshot) EmptyVariables() (names []string) {
	for _, d := range s.Documents {
		for _, name := range d.variables {
			if s.Env.Get(name) == "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Expand fills in the variables that a config's value names.
func (s Snapshot) Expand(value string) string {
	return placeholder.ReplaceAllStringFunc(value, func(match string) string {
		if parts := placeholder.FindStringSubmatch(match); parts[1] == "env" {
			return s.Env.Get(parts[2])
		}
		return match
	})
}
