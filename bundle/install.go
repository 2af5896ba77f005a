package bundle

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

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
		return "", fmt.Errorf("%s was built for %s: install the package for this machine, %s", file, triple, hostTriple())
	}
	plugins, err := filepath.Abs(filepath.Join(oraDir, "plugins"))
	if err != nil {
		return "", err
	}
	root = filepath.Join(plugins, "installed", "local", m.Identifier, m.Version)
	if _, err := os.Lstat(root); err == nil {
		return "", fmt.Errorf("%s %s is already installed: to replace it, quit Ora and delete %s", m.Identifier, m.Version, root)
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
