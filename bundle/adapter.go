package bundle

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/product"
)

const adapterPackage = "./cmd/" + product.Name

// compileAdapters builds every adapter that a package needs. Each depends on the source
// and the release of Go, not on the checkout's place, its Git state or the host.
func (r *release) compileAdapters(ctx context.Context) error {
	var needed []target
	for _, p := range r.packages {
		needed = append(needed, p.targets...)
	}
	return inParallel(ctx, needed, func(ctx context.Context, t target) error {
		_, err := r.goTool(ctx, t, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w",
			"-o", r.stagedProgram(product.Name, t), adapterPackage)
		return err
	})
}

// A module is a Go module that is linked into the adapter.
type module struct{ name, dir string }

// modules returns the modules in t's adapter, other than our own, with repeats.
func (p project) modules(ctx context.Context, t target) ([]module, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{"\t"}}{{.Dir}}{{end}}{{end}}`
	list, err := p.goTool(ctx, t, "list", "-deps", "-buildvcs=false", "-f", format, adapterPackage)
	var modules []module
	for line := range strings.Lines(list) {
		if name, dir, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			modules = append(modules, module{name, dir})
		}
	}
	return modules, err
}

// goTool runs the go command for t, overriding the user's settings where they
// would change the program.
func (p project) goTool(ctx context.Context, t target, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = p.root
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.Env = append(cmd.Environ(), "GOOS="+t.goos, "GOARCH="+t.goarch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off")
	// Interrupted, go removes its temporary files. Windows cannot be asked.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); err != nil {
		return "", cmp.Or(context.Cause(ctx),
			fmt.Errorf("go %s for %s: %w\n%s", args[0], t.triple, err, bytes.TrimSpace(stderr.Bytes())))
	}
	return stdout.String(), nil
}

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
			return nil, fmt.Errorf(
				"the module %s has no licence file, so it may not be shipped: take it out of the adapter", m.name)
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
