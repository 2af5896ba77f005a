//go:build unix

package onpath

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/product"
)

func commandFile(env environ.Env) string {
	return filepath.Join(env.Home(), ".local", "bin", product.Name)
}

func discard(file string) error { return os.Remove(file) }

// pathLine suits sh, bash, zsh and fish.
const pathLine = `export PATH="$HOME/.local/bin:$PATH" # added by ` + product.Name + " setup --path\n"

// addToPath returns the file that it has changed, or "" if none needed it.
func addToPath(env environ.Env, folder string) (string, error) {
	profile := profileOf(env)
	content, _ := os.ReadFile(profile) // It need not exist.
	if slices.Contains(filepath.SplitList(env.Get("PATH")), folder) || bytes.Contains(content, []byte(pathLine)) {
		return "", nil
	}
	if profile == "" {
		return "", lang.Errorf("the start-up file of the shell %s is not known", env.Get("SHELL"))
	}
	line := pathLine
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(profile), 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(profile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(line)
	return profile, errors.Join(err, file.Close())
}

// profileOf returns the file that the user's shell reads in a new terminal, or "".
func profileOf(env environ.Env) string {
	switch shell := filepath.Base(env.Get("SHELL")); {
	case shell == "zsh":
		return filepath.Join(cmp.Or(env.Get("ZDOTDIR"), env.Home()), ".zshrc")
	case shell == "fish":
		return filepath.Join(env.ConfigHome(), "fish", "config.fish")
	case shell == "bash" && runtime.GOOS != "darwin":
		return filepath.Join(env.Home(), ".bashrc")
	case shell == "bash": // A terminal of macOS starts a login shell, which reads only the first of these.
		if _, err := os.Stat(filepath.Join(env.Home(), ".bash_profile")); err == nil {
			return filepath.Join(env.Home(), ".bash_profile")
		}
	case !slices.Contains([]string{".", "sh", "dash", "ash", "ksh"}, shell):
		return ""
	}
	return filepath.Join(env.Home(), ".profile")
}

// removeFromPath writes in place, since the file may be a link into the user's dotfiles.
func removeFromPath(profile, _ string) error {
	content, err := os.ReadFile(profile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Contains(content, []byte(pathLine)) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.WriteFile(profile, bytes.ReplaceAll(content, []byte(pathLine), nil), 0o644)
}
