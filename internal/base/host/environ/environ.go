// Package environ treats an environment as a value. Code takes one as an
// argument instead of reading the process's own, so tests run in parallel,
// each in a home of its own.
package environ

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Env is a list of NAME=value entries. Its methods never change it.
type Env []string

// Current returns this process's environment.
func Current() Env { return os.Environ() }

// Get returns the value of name, or "" if it is not set.
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := valueOf(entry, name); ok {
			return value
		}
	}
	return ""
}

// Names returns the names of the variables that are set.
func (e Env) Names() (names []string) {
	for _, entry := range e {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// With returns a copy in which name is set to value.
func (e Env) With(name, value string) Env {
	return append(e.Without(name), name+"="+value)
}

// Without returns a copy in which name is not set.
func (e Env) Without(name string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		_, ok := valueOf(entry, name)
		return ok
	})
}

// Home returns the user's home folder, or "" if the environment names none.
func (e Env) Home() string {
	if runtime.GOOS == "windows" {
		return e.Get("USERPROFILE")
	}
	return e.Get("HOME")
}

// ConfigHome returns the XDG config folder. OpenCode follows the XDG layout
// on every platform, Windows included.
func (e Env) ConfigHome() string { return e.xdg("XDG_CONFIG_HOME", ".config") }

// DataHome returns the XDG data folder.
func (e Env) DataHome() string { return e.xdg("XDG_DATA_HOME", ".local/share") }

// CacheHome returns the XDG cache folder.
func (e Env) CacheHome() string { return e.xdg("XDG_CACHE_HOME", ".cache") }

// StateHome returns the XDG state folder.
func (e Env) StateHome() string { return e.xdg("XDG_STATE_HOME", ".local/state") }

func (e Env) xdg(name, underHome string) string {
	if dir := e.Get(name); dir != "" {
		return dir
	}
	return filepath.Join(e.Home(), filepath.FromSlash(underHome))
}

// TypedPath turns a path as a person types or pastes it into a plain one:
// spaces and quotes around it go, and a leading ~ is the home folder.
func (e Env) TypedPath(typed string) string {
	path := strings.TrimSpace(strings.Trim(strings.TrimSpace(typed), "\"'“”‘’\ufeff"))
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		return filepath.Join(e.Home(), rest)
	}
	return path
}

func valueOf(entry, name string) (string, bool) {
	key, value, _ := strings.Cut(entry, "=")
	return value, key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name)
}

// IsOn reads one of OpenCode's switches, as OpenCode does.
func (e Env) IsOn(name string) bool {
	value := e.Get(name)
	return value == "1" || strings.EqualFold(value, "true")
}
