package bundle

// The steps that make the plugin for Claude Code, of the adapters that the
// release has compiled anyway.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	claudeCodeSource   = "internal/claudecode/plugin"
	claudeCodeManifest = ".claude-plugin/plugin.json"
	claudeCodeDir      = "claude-code"
)

// ClaudeCodePlugin is the part of a [Release] that is for Claude Code.
type ClaudeCodePlugin struct {
	// Path is the zip file, and Marketplace the file that lists it.
	Path        string `json:"path"`
	Marketplace string `json:"marketplace"`
	// Targets are the triples on which it runs.
	Targets []string `json:"targets"`
}

// The shapes of marketplace.json. Fields of type any are copied from the plugin's manifest.
type (
	marketplaceFile struct {
		Description any                 `json:"description"`
		Name        string              `json:"name"`
		Owner       any                 `json:"owner"`
		Plugins     []marketplacePlugin `json:"plugins"`
	}
	marketplacePlugin struct {
		Description any               `json:"description"`
		Name        any               `json:"name"`
		Source      marketplaceSource `json:"source"`
		Version     string            `json:"version"`
	}
	marketplaceSource struct {
		SHA256 string `json:"sha256"`
		Source string `json:"source"`
		URL    string `json:"url"`
	}
)

func (r *release) readClaudeCodePlugin(context.Context) error {
	if _, err := os.Stat(r.path(claudeCodeSource)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files := map[string]member{"LICENSE": r.shared["LICENSE"]}
	err := fs.WalkDir(os.DirFS(r.path(claudeCodeSource)), ".", func(name string, entry fs.DirEntry, err error) error {
		// What editors and file managers leave behind must not change the digest.
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(name, "~") {
			return err
		}
		text, err := r.readText(path.Join(claudeCodeSource, name))
		if err == nil && path.Ext(name) == ".json" && !json.Valid(text) {
			err = fmt.Errorf("%s is not valid JSON", r.path(path.Join(claudeCodeSource, name)))
		}
		files[name] = member{text: text, script: path.Dir(name) == "bin"}
		return err
	})
	if err != nil {
		return err
	}
	if json.Unmarshal(files[claudeCodeManifest].text, &r.claudeCodeManifest) != nil ||
		r.claudeCodeManifest["name"] == nil {
		return fmt.Errorf("%s must hold an object with the plugin's name",
			r.path(path.Join(claudeCodeSource, claudeCodeManifest)))
	}
	// Claude Code updates a plugin when its version changes.
	r.claudeCodeManifest["version"] = r.manifest.Version
	r.claudeCodeFiles = files
	return nil
}

func (r *release) packClaudeCodePlugin(ctx context.Context) error {
	files := r.claudeCodeFiles
	manifest := r.claudeCodeManifest
	if files == nil {
		return nil
	}
	plugin := &ClaudeCodePlugin{}
	var modules []module
	for _, p := range r.packages {
		modules = append(modules, p.modules...)
		for _, t := range p.targets {
			// The script bin/ora-opencode chooses among them. Windows runs no script,
			// but tries the same name with .exe.
			adapter := r.stagedProgram(product.Name, t)
			name := path.Join("libexec", filepath.Base(adapter))
			if t.goos == "windows" {
				name = path.Join("bin", t.program(product.Name))
			}
			files[name] = member{program: adapter}
			plugin.Targets = append(plugin.Targets, t.triple)
		}
	}
	licenses, err := notices(modules, npm.Package{})
	if err != nil {
		return err
	}
	files[noticesName] = member{text: licenses}
	files[claudeCodeManifest] = member{text: indentedJSON(manifest)}

	archive := filepath.Join(claudeCodeDir, product.Name+"-claude-code-"+r.result.Tag+".zip")
	digest, err := writeArchive(ctx, filepath.Join(r.stage, archive), files)
	if err != nil {
		return err
	}
	marketplace := filepath.Join(claudeCodeDir, "marketplace.json")
	plugin.Path = r.output(archive)
	plugin.Marketplace = r.output(marketplace)
	r.result.ClaudeCode = plugin
	source := marketplaceSource{SHA256: digest, Source: "archive", URL: r.downloads + filepath.Base(archive)}
	return os.WriteFile(filepath.Join(r.stage, marketplace), indentedJSON(marketplaceFile{
		Description: manifest["description"], Name: product.Name, Owner: manifest["author"],
		Plugins: []marketplacePlugin{
			{Description: manifest["description"], Name: manifest["name"], Source: source, Version: r.manifest.Version},
		},
	}), 0o644)
}

func indentedJSON(object any) []byte {
	text, _ := json.MarshalIndent(object, "", "  ") // It holds only what was decoded from JSON, and strings.
	return append(text, '\n')
}
