package locate

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// search looks for a command on the machine. The login shell comes last
// because asking it takes a process.
func (f *Finder) search(ctx context.Context, name string) (CLI, error) {
	var tried []string
	for _, place := range []struct {
		source  Source
		folders func() []string
	}{
		{OnPath, func() []string { return pathIn(f.Env) }},
		{UsualFolder, f.usualFolders},
		{LoginShell, func() []string { return f.shellFolders(ctx) }},
		{LoginShell, func() []string { return pathIn(f.loginShell().await(ctx, shellLimit)) }},
	} {
		for _, folder := range place.folders() {
			// A relative entry would run whatever the workspace holds.
			path := filepath.Join(folder, name)
			if !filepath.IsAbs(folder) || slices.Contains(tried, path) {
				continue
			}
			tried = append(tried, path)
			files := f.candidates(path)
			if i := slices.IndexFunc(files, executable); i >= 0 {
				return CLI{Path: files[i], Source: place.source}, nil
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return CLI{}, err
	}
	for i, path := range tried {
		tried[i] += skipReason(path)
	}
	return CLI{}, &NotFoundError{Tried: tried}
}

// candidates lists the files that a command's path may stand for. On Windows
// the bare name comes last: npm puts a POSIX script there.
func (f *Finder) candidates(path string) []string {
	if !onWindows {
		return []string{path}
	}
	extensions := []string{".exe", ".cmd", ".bat"}
	pathext := filepath.SplitList(strings.ToLower(f.Env.Get("PATHEXT")))
	var paths []string
	for _, extension := range slices.Concat(pathext, extensions) {
		if slices.Contains(extensions, extension) && !slices.Contains(paths, path+extension) {
			paths = append(paths, path+extension)
		}
	}
	return append(paths, path)
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (onWindows || info.Mode()&0o111 != 0)
}

// skipReason says why a path was skipped, or is "" if nothing is there.
func skipReason(path string) string {
	if _, err := os.Lstat(path); err != nil {
		return ""
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return lang.Sprintf(" (a broken link)")
	case info.IsDir():
		return lang.Sprintf(" (a folder, not the program)")
	default:
		return lang.Sprintf(" (not executable)")
	}
}

func (f *Finder) usualFolders() []string {
	var folders []string
	under := func(base string, names ...string) {
		if base == "" {
			return
		}
		for _, name := range names {
			folders = append(folders, filepath.Join(base, filepath.FromSlash(name)))
		}
	}
	under(f.Env.Home(), ".opencode/bin", ".local/bin", "bin", ".bun/bin")
	if onWindows {
		under(f.Env.Get("APPDATA"), "npm")
		under(f.Env.Get("LOCALAPPDATA"), "pnpm", "Volta/bin", "mise/shims", "Microsoft/WinGet/Links")
		under(f.Env.Home(), "scoop/shims")
		under(f.Env.Get("ProgramData"), "chocolatey/bin")
		under(f.Env.Get("ProgramFiles"), "nodejs")
		return folders
	}
	under(f.Env.Home(), ".npm-global/bin", ".local/share/pnpm", "Library/pnpm",
		".volta/bin", ".local/share/mise/shims", ".nix-profile/bin")
	if f.systemFolders != nil {
		return append(folders, f.systemFolders...)
	}
	return append(folders, "/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/bin")
}

// shimTarget matches what an npm or pnpm shim runs, relative to the shim.
var shimTarget = regexp.MustCompile(`(?i)"%~?dp0%?\\((?:[^"%]*\\)?node_modules\\[^"%]+)"`)

// resolveShim returns the real program behind a package manager's Windows shim,
// or else path. That spares cmd.exe and Node, and an update, which leaves the
// shim as it was, is noticed.
func resolveShim(path string) string {
	if !strings.EqualFold(filepath.Ext(path), ".cmd") {
		return path
	}
	match := shimTarget.FindSubmatch(head(path, 4096))
	if match == nil {
		return path
	}
	target := filepath.Join(filepath.Dir(path), strings.ReplaceAll(string(match[1]), `\`, "/"))
	// Some releases put a Node script there, which runs a program from a package beside it.
	packages := filepath.Join(target, "..", "..", "node_modules")
	for _, candidate := range []string{
		target,
		filepath.Join(packages, "opencode-windows-x64-baseline", "bin", "opencode.exe"),
		filepath.Join(packages, "opencode-windows-x64", "bin", "opencode.exe"),
		filepath.Join(packages, "opencode-windows-arm64", "bin", "opencode.exe"),
	} {
		if bytes.Equal(head(candidate, 2), []byte("MZ")) {
			return candidate
		}
	}
	return path
}

// head returns up to the first n bytes of a file, or nothing if it cannot be read.
func head(path string, n int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, n))
	return content
}
