package bundle

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	launcherName    = "main.js"
	programDir      = "assets/bin"
	maxManifestSize = 1 << 20
)

// Package describes a .orax file that Ora would install.
type Package struct {
	Path       string `json:"path"`
	Identifier string `json:"identifier"`
	Version    string `json:"version"`
	// Target is the triple that the package was built for, or "" if it is universal.
	Target string `json:"target,omitempty"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Warnings are faults that do not stop an install, or only on some hosts.
	Warnings []string `json:"warnings,omitempty"`
}

// Verify holds the package in file against Ora's install rules: the limits on
// the archive and its paths, the manifest, the entry point and the settings
// form. It reads every entry to the end, and writes nothing.
func Verify(ctx context.Context, file string) (Package, error) {
	p, err := openPackage(ctx, file)
	if err != nil {
		return Package{}, err
	}
	defer p.file.Close()
	for _, entry := range p.archive.File {
		if err := unpack(ctx, entry, io.Discard); err != nil {
			return Package{}, fmt.Errorf("%s: %w", file, err)
		}
	}
	hash := sha256.New()
	size, err := io.Copy(hash, contextReader{ctx, p.file})
	if err != nil {
		return Package{}, err
	}
	return Package{
		Path: file, Identifier: p.manifest.Identifier, Version: p.manifest.Version, Target: p.manifest.Artifact.Target,
		Size: size, SHA256: hex.EncodeToString(hash.Sum(nil)), Warnings: p.warnings,
	}, nil
}

// An openedPackage has passed every check but the checksums of its entries.
type openedPackage struct {
	file     *os.File
	archive  *zip.Reader
	manifest manifest
	warnings []string
}

func openPackage(ctx context.Context, name string) (*openedPackage, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	p := &openedPackage{file: file}
	if p.archive, err = readIndex(file); err == nil {
		err = p.checkContents(ctx)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

func (p *openedPackage) checkContents(ctx context.Context) error {
	for _, name := range []string{manifestName, launcherName} {
		if p.find(name) == nil {
			return fmt.Errorf("it has no %s at its root: pack the plugin's files, not the folder around them", name)
		}
	}
	content, err := readEntry(ctx, p.find(manifestName), maxManifestSize)
	if err != nil {
		return err
	}
	if p.manifest, err = parsePackedManifest(content); err != nil {
		return err
	}
	if entry := p.find(settingsName); entry != nil {
		content, err := readEntry(ctx, entry, maxSettingsSize)
		if err != nil {
			return err
		}
		needsRecentOra, err := checkSettings(content)
		if err != nil {
			return fmt.Errorf("%s: %w", settingsName, err)
		}
		if needsRecentOra {
			p.warnf("older releases of Ora refuse the secrets and the schemaVersion 2 of %s", settingsName)
		}
	}
	p.collectWarnings(ctx)
	return nil
}

func (p *openedPackage) collectWarnings(ctx context.Context) {
	switch triple := p.manifest.Artifact.Target; {
	case strings.HasSuffix(triple, "-darwin"):
		p.warnf("only Ora 0.6 and earlier install a package for macOS")
	case slices.Contains(unselectedTriples, triple):
		p.warnf("no known build of Ora selects %s", triple)
	}
	if entry := p.find(logoName); entry != nil {
		content, err := readEntry(ctx, entry, maxLogoSize)
		if err = cmp.Or(err, checkLogo(content)); err != nil {
			p.warnf("Ora will ignore %s: %v", logoName, err)
		}
	}
	for _, entry := range p.archive.File {
		if path.Dir(entry.Name) == programDir && path.Ext(entry.Name) == "" &&
			entry.Mode().IsRegular() && !isProgram(entry) {
			p.warnf("%q has no execute bit, so it will not start", entry.Name)
		}
	}
}

func (p *openedPackage) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// find returns the file of that name, or nil.
func (p *openedPackage) find(name string) *zip.File {
	for _, entry := range p.archive.File {
		if entry.Name == name && entry.Mode().IsRegular() {
			return entry
		}
	}
	return nil
}

func isProgram(entry *zip.File) bool { return entry.Mode()&0o111 != 0 }

func readEntry(ctx context.Context, entry *zip.File, limit uint64) ([]byte, error) {
	if entry.UncompressedSize64 > limit {
		return nil, fmt.Errorf("%s is larger than Ora's limit of %d KiB", entry.Name, limit>>10)
	}
	var content bytes.Buffer
	err := unpack(ctx, entry, &content)
	return content.Bytes(), err
}

// Install verifies the package in file and unpacks it as Ora's own import does,
// below oraDir (normally ~/.ora). It returns the package's root, the folder that
// holds main.js. Like Ora, it refuses a package for another platform, and a
// version that is already installed. A failed install leaves no part behind.
func Install(ctx context.Context, file, oraDir string) (root string, err error) {
	p, err := openPackage(ctx, file)
	if err != nil {
		return "", err
	}
	defer p.file.Close()
	m := p.manifest
	if triple := m.Artifact.Target; triple != "" && triple != hostTriple() {
		return "", fmt.Errorf("%s was built for %s: install the package for this machine, %s",
			file, triple, hostTriple())
	}
	plugins, err := filepath.Abs(filepath.Join(oraDir, "plugins"))
	if err != nil {
		return "", err
	}
	root = filepath.Join(plugins, "installed", "local", m.Identifier, m.Version)
	if _, err := os.Lstat(root); err == nil {
		return "", fmt.Errorf("%s %s is already installed: to replace it, quit Ora and delete %s",
			m.Identifier, m.Version, root)
	}

	// The draft grows outside the folder that Ora scans.
	if err := os.MkdirAll(plugins, 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(plugins, ".installing-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	draft := filepath.Join(scratch, "package")
	for _, entry := range p.archive.File {
		if err := installEntry(ctx, entry, draft); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(root), 0o755); err != nil {
		return "", err
	}
	if err := os.Rename(draft, root); err != nil {
		return "", err
	}
	return root, nil
}

func installEntry(ctx context.Context, entry *zip.File, root string) error {
	if entry.Mode().IsDir() {
		return nil // Ora creates no empty folders.
	}
	local, err := filepath.Localize(entry.Name)
	if err != nil {
		return fmt.Errorf("entry %q cannot be a file's name on this system", entry.Name)
	}
	name := filepath.Join(root, local)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if isProgram(entry) {
		mode = 0o755
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(unpack(ctx, entry, file), file.Close())
}
