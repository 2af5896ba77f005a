package contract_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const module = "github.com/ora-space/opencode-agent/"

// The baselines in testdata/api are the release's declarations as Go source. Unlike
// the compiler's export data, that can be read by every later toolchain.
func TestTheGoAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	compiled := exportData(t, files)
	for _, name := range []string{"acp", "discovery", "bundle"} {
		dependOn(t, name)
		today, err := compiled.Import(module + name)
		testenv.Check(t, err)
		baseline, err := parser.ParseFile(files, filepath.Join("testdata", "api", name+".txt"), nil, 0)
		testenv.Check(t, err)
		release, err := (&types.Config{Importer: compiled}).Check(module+name, files, []*ast.File{baseline}, nil)
		testenv.Check(t, err)

		for _, change := range apidiff.Changes(release, today).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", name, change.Message)
			}
		}
		// Apidiff ignores tags, and these types are what orax and models print.
		tags := tagsIn(today)
		for field, tag := range tagsIn(release) {
			if tags[field] != tag {
				t.Errorf("%s: %s has the tag %#q, and in the release %#q", name, field, tags[field], tag)
			}
		}
	}
}

// exportData compiles the public packages, and returns an importer of them and of
// all that they import.
func exportData(t *testing.T, files *token.FileSet) types.Importer {
	archives := map[string]string{}
	list := goTool(t, "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./acp", "./discovery", "./bundle")
	for line := range strings.Lines(list) {
		path, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		archives[path] = archive
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
}

// tagsIn returns the tags of a package's struct fields, by Type.Field.
func tagsIn(pkg *types.Package) map[string]string {
	tags := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		fields, ok := pkg.Scope().Lookup(name).Type().Underlying().(*types.Struct)
		if !ok {
			continue
		}
		for i := range fields.NumFields() {
			if tag := fields.Tag(i); tag != "" {
				tags[name+"."+fields.Field(i).Name()] = tag
			}
		}
	}
	return tags
}
