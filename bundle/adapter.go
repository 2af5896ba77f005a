package bundle

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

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
		_, err := r.goTool(ctx, t, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", r.stagedProgram(product.Name, t), adapterPackage)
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
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.root, &stdout, &stderr
	cmd.Env = append(cmd.Environ(), "GOOS="+t.goos, "GOARCH="+t.goarch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off")
	// Interrupted, go removes its temporary files. Windows cannot be asked.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("go %s for %s: %w\n%s", args[0], t.triple, err, bytes.TrimSpace(stderr.Bytes())))
	}
	return stdout.String(), nil
}
