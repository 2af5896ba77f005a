// Package onpath makes the program a command of the user's terminal.
//
// It installs a copy, and no link: a link would break when Ora replaces the package, and
// on Windows a program that runs keeps its folder from being removed. The plugin renews
// the copy when it starts.
package onpath

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/semver"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/product"
)

// record is what we have changed, and so may change again.
type record struct {
	File    string `json:"file"`
	SHA256  string `json:"sha256"`
	Version string `json:"version"`
	// Edited names the places at which File's folder was added to PATH.
	Edited []string `json:"edited,omitempty"`
}

func recordFile(env environ.Env) state.File[record] {
	return state.File[record]{Path: filepath.Join(state.Dir(env), "command", "installed.json"), Format: 1}
}

// Install returns what it has changed and how to undo that, a sentence each.
func Install(env environ.Env) (said []string, err error) {
	file := commandFile(env)
	err = recordFile(env).Update(func(r *record) error {
		// A link to this very program, or a copy of it, loses nothing by being replaced.
		ours := r.File == file && r.isIntact() || digestOf(file) == digestOf(self.Path())
		if _, err := os.Lstat(file); err == nil && !ours {
			return lang.Errorf(
				"%s is there already, and is not this command's copy: move it away first, or go on using it", file)
		}
		if err := r.copyTo(file); err != nil {
			return err
		}
		said = append(said,
			lang.Sprintf("The command is %s, a copy that follows the plugin's updates.", wording.Code(file)))
		place, err := addToPath(env, filepath.Dir(file))
		if err != nil {
			said = append(said, lang.Sprintf("Add %s to PATH yourself, since this did not work: %v.",
				wording.Code(filepath.Dir(file)), err))
		}
		if place != "" {
			r.Edited = append(r.Edited, place)
			said = append(said,
				lang.Sprintf("Its folder was added to PATH in %s. Open a new terminal to use it.", wording.Code(place)))
		}
		said = append(said, lang.Sprintf("To undo this, run %s.", wording.Code(self.Program(file)+" setup --path=off")))
		return nil
	})
	return said, err
}

// Remove undoes [Install].
func Remove(env environ.Env) (said []string, err error) {
	err = recordFile(env).Update(func(r *record) error {
		if r.isIntact() {
			if err := discard(r.File); err != nil {
				return err
			}
			said = append(said, lang.Sprintf("%s was removed.", wording.Code(r.File)))
		}
		for _, place := range r.Edited {
			if err := removeFromPath(place, filepath.Dir(commandFile(env))); err != nil {
				return err
			}
			said = append(said, lang.Sprintf("Its folder was taken out of PATH in %s.", wording.Code(place)))
		}
		return state.ErrRemove
	})
	if said == nil && err == nil {
		said = []string{lang.Sprintf("There was nothing of ours to remove.")}
	}
	return said, err
}

// Renew replaces our copy, if there is one and it is of an earlier release.
func Renew(env environ.Env) error {
	outdated := func(r record) bool { return r.File != "" && semver.Compare("v"+r.Version, "v"+product.Version) < 0 }
	if r, err := recordFile(env).LoadOrZero(); !outdated(r) {
		return err
	}
	return recordFile(env).Update(func(r *record) error {
		if !outdated(*r) || !r.isIntact() {
			return nil
		}
		return r.copyTo(r.File)
	})
}

func (r *record) isIntact() bool { return r.SHA256 != "" && digestOf(r.File) == r.SHA256 }

func (r *record) copyTo(file string) error {
	err := state.CopyProgram(self.Path(), file)
	if _, inTheWay := errors.AsType[*os.LinkError](err); inTheWay && discard(file) == nil { // It runs, on Windows.
		err = state.CopyProgram(self.Path(), file)
	}
	r.File = file
	r.SHA256 = digestOf(file)
	r.Version = product.Version
	return err
}

// digestOf is "" for a file that cannot be read.
func digestOf(file string) string {
	opened, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer opened.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, opened); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}
