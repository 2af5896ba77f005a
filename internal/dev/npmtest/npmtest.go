// Package npmtest serves a registry on loopback, for tests that run the real npm.
package npmtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

// Registry holds the packages that a test has published.
type Registry struct {
	// Downloads counts the requests for tarballs.
	Downloads atomic.Int32
	// Stall makes downloads hang half way.
	Stall atomic.Bool

	mu        sync.Mutex
	published []npm.Package
	tarballs  map[string][]byte
}

// Start points npm at an empty registry, and the user's cache at an empty
// folder, until the test ends. It skips the test if there is no npm.
func Start(t *testing.T) *Registry {
	t.Helper()
	if _, err := exec.LookPath("npm"); err != nil {
		if os.Getenv("ORA_OPENCODE_TEST_REQUIRE") != "" {
			t.Fatal(err)
		}
		t.Skip("skipped: needs npm on PATH")
	}
	registry := &Registry{tarballs: map[string][]byte{}}
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)

	home := filepath.Join(t.TempDir(), "Zoë & co")
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	for key, value := range map[string]string{
		"registry":      server.URL,
		"userconfig":    filepath.Join(home, "npmrc"),
		"cache":         filepath.Join(home, "npm"),
		"noproxy":       "127.0.0.1",
		"fetch_retries": "0",
	} {
		t.Setenv("npm_config_"+key, value)
		t.Setenv(strings.ToUpper("npm_config_"+key), value)
	}
	return registry
}

// Publish adds a version, or replaces it, and tags it as the latest.
func (r *Registry) Publish(name, version string, files map[string][]byte) npm.Package {
	p, tarball := Pack(name, version, files)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published = append(r.published, p)
	r.tarballs[p.Tarball()] = tarball
	return p
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name := strings.TrimPrefix(request.URL.Path, "/")
	var latest string
	versions := map[string]any{}
	r.mu.Lock()
	tarball := r.tarballs[name]
	for _, p := range r.published {
		if p.Name == name {
			latest = p.Version
			versions[p.Version] = map[string]any{"name": name, "version": p.Version, "dist": map[string]string{
				"integrity": p.Integrity, "tarball": "http://" + request.Host + "/" + p.Tarball(),
			}}
		}
	}
	r.mu.Unlock()

	switch {
	case tarball != nil && r.Stall.Load():
		_, _ = w.Write(tarball[:len(tarball)/2])
		_ = http.NewResponseController(w).Flush()
		r.Downloads.Add(1)
		<-request.Context().Done()
	case tarball != nil:
		r.Downloads.Add(1)
		_, _ = w.Write(tarball)
	case latest != "":
		_ = json.NewEncoder(w).Encode(map[string]any{
			"name":      name,
			"versions":  versions,
			"dist-tags": map[string]string{"latest": latest},
		})
	default:
		http.NotFound(w, request)
	}
}

// Pack returns a package and its tarball, with files below the package's root.
func Pack(name, version string, files map[string][]byte) (npm.Package, []byte) {
	var tarball bytes.Buffer
	compressor := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(compressor)
	add := func(path string, content []byte) {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o755, Size: int64(len(content))})
		_, _ = archive.Write(content)
	}
	add("package.json", fmt.Appendf(nil, `{"name":%q,"version":%q}`, name, version))
	for path, content := range files {
		add(path, content)
	}
	archive.Close()
	compressor.Close()
	digest := sha512.Sum512(tarball.Bytes())
	return npm.Package{
		Name:      name,
		Version:   version,
		Integrity: "sha512-" + base64.StdEncoding.EncodeToString(digest[:]),
	}, tarball.Bytes()
}
