package opencode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// longestDocument is far beyond any config or list of logins.
const longestDocument = 8 << 20

// A document is what we keep of one of OpenCode's files. It holds no secret.
type document struct {
	path, stamp string
	digest      string // "" if the file is absent or says nothing
	fault       string // why it cannot be parsed

	providers  []string // that a config sets up, or that there are logins for
	mcpServers []string
	readRules  []readRule
	agents     []string
	references []string // files that a config pulls in
}

// documents spares reading a file again while its stamp stays the same.
var documents, _ = lru.New[string, document](256)

func readDocument(path string, parse func(io.Reader) document) document {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return document{}
	}
	current := stamp.Of(info)
	if known, ok := documents.Get(path); ok && known.stamp == current {
		return known
	}
	// File times advance in ticks, and a second write in the same tick might
	// leave the stamp as it is.
	tick := 50 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	settled := time.Since(info.ModTime()).Abs() > tick

	file, err := os.Open(path)
	if err != nil {
		return document{path: path, digest: current, fault: "it cannot be read"}
	}
	defer file.Close()
	d := parse(file)
	d.path, d.stamp = path, current
	if settled {
		documents.Add(path, d)
	}
	return d
}

// digestOnly is the parser for a file whose content we only compare.
func digestOnly(r io.Reader) document {
	sum := newFingerprint()
	_, _ = io.Copy(sum, r)
	return document{digest: sum.String()}
}

// readText decodes as OpenCode does, which lets a stray Latin-1 letter pass.
func readText(r io.Reader) []byte {
	text, _ := io.ReadAll(io.LimitReader(r, longestDocument))
	return bytes.ToValidUTF8(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\ufffd"))
}

var (
	// opening matches the brace, and the $schema that V1 puts after it.
	opening     = regexp.MustCompile(`^\{\s*(?:"\$schema"\s*:\s*"[^"]*"\s*,?\s*)?`)
	placeholder = regexp.MustCompile(`\{(?:env|file):([^}]+)\}`)
)

func parseConfig(r io.Reader) document {
	raw := readText(r)
	text := bytes.TrimSpace(raw)
	body := text[len(opening.Find(text)):]
	if len(text) == 0 || len(text) > 1 && string(body) == "}" {
		return document{}
	}
	d := digestOnly(bytes.NewReader(body))

	// OpenCode fills placeholders in before it parses, so they may stand unquoted.
	filled := placeholder.ReplaceAllFunc(raw, func(match []byte) []byte {
		if path, ok := bytes.CutPrefix(match, []byte("{file:")); ok {
			d.references = append(d.references, string(path[:len(path)-1]))
		}
		return bytes.Repeat([]byte("1"), len(match))
	})
	plain, err := hujson.Minimize(append(filled, '\n'))
	if err != nil {
		d.fault = syntaxFault(err, text)
		return d
	}
	config := rawjson.Value(plain)
	d.providers = slices.Concat(keys(config.Get("provider")), keys(config.Get("providers")))
	d.readRules = readRules(config)
	d.mcpServers = mcpServers(config.Get("mcp"))
	d.agents = slices.Concat(keys(config.Get("agent")), keys(config.Get("agents")), keys(config.Get("mode")))
	d.references = slices.Concat(d.references, localPlugins(config.Get("plugin")), localPlugins(config.Get("plugins")))
	return d
}

var position = regexp.MustCompile(`line \d+, column \d+`)

// syntaxFault leaves out the parser's words, which may quote a secret.
func syntaxFault(err error, text []byte) string {
	fault := fmt.Sprintf("it is not valid JSON at %s", position.FindString(err.Error()))
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return "it is not saved as UTF-8"
	case bytes.ContainsAny(text, "“”"):
		return fault + " (it has curly quotes)"
	}
	return fault
}

func keys(object rawjson.Value) []string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // Anything but an object has none.
	return slices.Sorted(maps.Keys(members))
}

// mcpServers reads both forms: V2 nests the servers, and V1 understands that too.
func mcpServers(mcp rawjson.Value) []string {
	var names []string
	for _, servers := range []rawjson.Value{mcp, mcp.Get("servers")} {
		rawjson.Scan(servers, func(name string, server rawjson.Value) {
			if server.Get("type").IsString() {
				names = append(names, strings.Clone(name))
			}
		})
	}
	return names
}

// localPlugins returns the paths in a list of plugins. An entry is a name or a
// path, alone or with options.
func localPlugins(list rawjson.Value) []string {
	var entries []any
	_ = json.Unmarshal(list, &entries) // Anything but a list has none.
	var paths []string
	for _, entry := range entries {
		if pair, ok := entry.([]any); ok && len(pair) > 0 {
			entry = pair[0]
		} else if object, ok := entry.(map[string]any); ok {
			entry = object["package"]
		}
		path, _ := entry.(string)
		if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
			if path = link.Path; filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
				path = path[1:]
			}
		}
		if filepath.IsAbs(path) || strings.HasPrefix(path, ".") || strings.HasPrefix(path, "~") {
			paths = append(paths, path)
		}
	}
	return paths
}
