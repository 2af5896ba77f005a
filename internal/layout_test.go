package internal_test

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// These limits keep the tree readable. The layers are enforced in .golangci.yml.
const (
	maxFolders      = 12
	maxPackageLines = 2500
)

func TestInternalHasFewFolders(t *testing.T) {
	entries, err := os.ReadDir(".")
	testenv.Check(t, err)
	folders := slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() })
	if len(folders) > maxFolders {
		t.Errorf("internal/ has %d folders, and may have %d: put the new package inside its layer", len(folders), maxFolders)
	}
}

// eachSource calls use with each Go file that is no test, for every platform.
func eachSource(t *testing.T, use func(name string, source []byte)) {
	checkout := os.DirFS("..")
	for _, top := range []string{"acp", "bundle", "cmd", "discovery", "internal"} {
		testenv.Check(t, fs.WalkDir(checkout, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(checkout, name)
			use(name, source)
			return err
		}))
	}
}

func TestNoPackageIsTooLong(t *testing.T) {
	lines := map[string]int{}
	eachSource(t, func(name string, source []byte) { lines[path.Dir(name)] += bytes.Count(source, []byte("\n")) })
	for pkg, n := range lines {
		if n > maxPackageLines {
			t.Errorf("%s has %d lines of source, and may have %d: split it", pkg, n, maxPackageLines)
		}
	}
}

// Several values may be assigned at once only where a later one needs what an earlier one replaces, as in a swap.
func TestAStatementAssignsOneValue(t *testing.T) {
	eachSource(t, func(name string, source []byte) {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, source, 0)
		testenv.Check(t, err)
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			assignment, ok := node.(*ast.AssignStmt)
			if !ok || len(assignment.Rhs) == 1 || isSwap(assignment) {
				return true
			}
			switch parents[len(parents)-1].(type) {
			case *ast.BlockStmt, *ast.CaseClause, *ast.CommClause: // The head of an if or a for has room for one statement.
				t.Errorf("%s: assign each value on a line of its own", files.Position(node.Pos()))
			}
			return true
		})
	})
}

func isSwap(assignment *ast.AssignStmt) bool {
	var replaced []string
	for i, target := range assignment.Lhs {
		for _, side := range []ast.Expr{target, assignment.Rhs[i]} {
			for node := range ast.Preorder(side) {
				if used, ok := node.(ast.Expr); ok && slices.Contains(replaced, types.ExprString(used)) {
					return true
				}
			}
		}
		replaced = append(replaced, types.ExprString(target))
	}
	return false
}
