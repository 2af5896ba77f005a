package bundle_test

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/ora-space/opencode-agent/bundle"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "hello.orax")
	if err := writeSmallestPackage(file); err != nil {
		log.Panic(err)
	}

	p, err := bundle.Verify(context.Background(), file)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(p.Identifier, p.Version)

	root, err := bundle.Install(context.Background(), file, filepath.Join(dir, ".ora"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(filepath.ToSlash(root[len(dir):]))
	// Output:
	// acme.hello 1.0.0
	// /.ora/plugins/installed/local/acme.hello/1.0.0
}

func writeSmallestPackage(name string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	err = archive.AddFS(fstest.MapFS{
		"main.js": {Data: []byte("// The plugin starts here.")},
		"orax.toml": {Data: []byte(`
			identifier = "acme.hello"
			kind = "agent"
			version = "1.0.0"
			description = "Says hello."`)},
	})
	return errors.Join(err, archive.Close(), file.Close())
}
