package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/product"
)

// The step that releases the adapter alone, for users of editors and terminals.

const programsDir = "programs"

// The shapes of an agent.json in agentclientprotocol/registry.
type (
	registryEntry struct {
		ID           string `json:"id"`
		Name         string `json:"name"`
		Version      string `json:"version"`
		Description  string `json:"description"`
		Repository   string `json:"repository,omitempty"`
		License      string `json:"license,omitempty"`
		Distribution struct {
			Binary map[string]registryBinary `json:"binary"`
		} `json:"distribution"`
	}
	registryBinary struct {
		Archive string   `json:"archive"`
		Digest  string   `json:"sha256"`
		Command string   `json:"cmd"`
		Args    []string `json:"args"`
	}
)

func (r *release) packPrograms(ctx context.Context) error {
	entry := registryEntry{
		ID:          product.Name,
		Name:        product.Name,
		Version:     r.manifest.Version,
		Repository:  r.manifest.Homepage,
		License:     r.manifest.License,
		Description: "Runs your installed OpenCode, with crash recovery, undo, reviews and background research",
	}
	entry.Distribution.Binary = map[string]registryBinary{}
	var checksums []byte
	for _, p := range r.packages {
		licenses, err := notices(p.modules, npm.Package{})
		if err != nil {
			return err
		}
		for _, t := range p.targets {
			archive := r.programPath(t.triple)
			program := t.program(product.Name)
			digest, err := writeArchive(ctx, filepath.Join(r.stage, archive), map[string]member{
				program:     {program: r.stagedProgram(product.Name, t)},
				"LICENSE":   r.shared["LICENSE"],
				noticesName: {text: licenses},
			})
			if err != nil {
				return err
			}
			r.result.Programs = append(r.result.Programs, r.output(archive))
			checksums = fmt.Appendf(checksums, "%s  %s\n", digest, filepath.Base(archive))
			cpu, _, _ := strings.Cut(t.triple, "-")
			entry.Distribution.Binary[t.goos+"-"+cpu] = registryBinary{
				r.downloads + filepath.Base(archive), digest, "./" + program, []string{"acp"},
			}
		}
	}
	write := func(name string, content []byte) error {
		name = filepath.Join(programsDir, name)
		r.result.Programs = append(r.result.Programs, r.output(name))
		return os.WriteFile(filepath.Join(r.stage, name), content, 0o644)
	}
	return errors.Join(write("SHA256SUMS", checksums), write("agent.json", indentedJSON(entry)))
}

// programPath is relative to the output folder.
func (r *release) programPath(triple string) string {
	return filepath.Join(programsDir, product.Name+"-"+r.result.Tag+"-"+triple+".zip")
}
