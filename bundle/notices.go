package bundle

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

const noticesName = "THIRD_PARTY_NOTICES.txt"

// These are kept here because neither OpenCode's platform packages nor every
// distribution of Go includes its licence.
var (
	//go:embed licenses/opencode.txt
	openCodeLicense string
	//go:embed licenses/go.txt
	goLicense string
)

var licenseName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)\b`)

func isLicense(file os.DirEntry) bool {
	return !file.IsDir() && licenseName.MatchString(file.Name()) && filepath.Ext(file.Name()) != ".go"
}

// notices returns the licences of everything in a package that others wrote.
// The build of OpenCode is the zero value if the package has none.
func notices(modules []module, openCode npm.Package) ([]byte, error) {
	text := []byte("This package contains the following work of others.\n")
	add := func(title, license string) {
		rule := strings.Repeat("=", 78)
		text = fmt.Appendf(text, "\n%s\n%s\n%s\n\n%s\n", rule, title, rule, strings.TrimRight(license, "\r\n"))
	}
	if openCode.Name != "" {
		add("OpenCode, unchanged from the npm package "+openCode.String(), openCodeLicense)
	}
	add("The Go runtime and standard library", goLicense)

	byName := func(a, b module) int { return strings.Compare(a.name, b.name) }
	for _, m := range slices.Compact(slices.SortedFunc(slices.Values(modules), byName)) {
		files, err := os.ReadDir(m.dir)
		if err != nil {
			return nil, err
		}
		files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return !isLicense(f) })
		if len(files) == 0 {
			return nil, fmt.Errorf("the module %s has no licence file, so it may not be shipped: take it out of the adapter", m.name)
		}
		for _, file := range files {
			license, err := os.ReadFile(filepath.Join(m.dir, file.Name()))
			if err != nil {
				return nil, err
			}
			add(m.name+" ("+file.Name()+")", string(license))
		}
	}
	return text, nil
}
