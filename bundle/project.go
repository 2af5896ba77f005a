package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CLI says where the plugin's OpenCode comes from, and so the shape of a release.
type CLI string

// The two shapes of a release.
const (
	// Bundled is a package per platform, each with its own OpenCode.
	Bundled CLI = "bundled"
	// UserInstalled is one universal package, which runs the user's OpenCode.
	UserInstalled CLI = "user_installed"
)

// normal returns c as it is spelt in the constants.
func (c CLI) normal() CLI {
	return CLI(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(string(c)))))
}

var cliRule = rule{`"bundled" or "user_installed"`, func(s string) bool {
	return CLI(s).normal() == Bundled || CLI(s).normal() == UserInstalled
}}

// The files of a checkout that steer a release.
const (
	configName  = "bundle/bundle.toml"
	lockName    = "bundle/upstream.lock"
	versionName = "internal/product/product.go"
)

// A project is a checkout of the plugin.
type project struct {
	root     string
	manifest manifest
	cli      CLI
	upstream upstream
}

func loadProject(root string) (project, error) {
	p := project{root: cmp.Or(root, ".")}
	content, err := p.readText(manifestName)
	if err != nil {
		return p, err
	}
	if p.manifest, err = parseSourceManifest(p.path(manifestName), content); err != nil {
		return p, err
	}

	config := p.readTOML(configName)
	p.cli = cmp.Or(CLI(config.text("cli", cliRule)).normal(), Bundled)
	p.upstream = upstreams[cmp.Or(config.number("major", 1, 2), 1)]
	config.refuseUnknown()
	return p, config.err()
}

func (p project) path(name string) string { return filepath.Join(p.root, filepath.FromSlash(name)) }

// readText reads a file of the checkout without the BOM and the CRLFs that an
// editor or Git may have added, which must not change a package's digest.
func (p project) readText(name string) ([]byte, error) {
	content, err := os.ReadFile(p.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w: work in a complete checkout of the plugin", p.path(name), fs.ErrNotExist)
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), err
}
