package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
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
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// maxFileSize is far beyond any config or list of logins.
const maxFileSize = 8 << 20

// A Document is what we keep of one config. It holds no secret.
type Document struct {
	Path  string // or the name of the variable that holds it
	Fault string // why it cannot be parsed

	Providers  []string
	MCPServers []string
	// Shell is the one that it names for commands, or "".
	Shell string
	// SwitchedOff has the MCP servers that it switches off without defining them.
	SwitchedOff []string
	// Offers has the limits that it puts on providers' models, by provider.
	Offers map[string]Offer

	stamp           string
	digest          string // "" if the file is absent or says nothing
	agents          []string
	instructions    []string // patterns of files
	references      []string // files that it pulls in
	variables       []string // of the environment, which it reads
	hasPlaceholders bool
	defaultAgent    string
}

// An Offer limits the models of a provider.
type Offer struct {
	// Only is nil if there is no such list.
	Only   []string `json:"whitelist"`
	Except []string `json:"blacklist"`
}

// HasPlaceholders reports whether OpenCode puts other text into it before parsing it.
func (d Document) HasPlaceholders() bool { return d.hasPlaceholders }

// Each way to read a file has a cache of its own, since a plugin may import a config.
var (
	readConfig = cached(parseConfig)
	readSource = cached(parseSource)
	readDigest = cached(digestOnly)
)

// cached returns a function that parses a file, unless it has done so while that had the same stamp.
func cached(parse func(io.Reader) Document) func(path string) Document {
	documents, _ := lru.New[string, Document](2048) // Only a size below 1 fails.
	return func(path string) Document { return readDocument(documents, path, parse) }
}

func readDocument(documents *lru.Cache[string, Document], path string, parse func(io.Reader) Document) Document {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Document{}
	}
	current := stamp.Of(info)
	if known, ok := documents.Get(path); ok && known.stamp == current {
		return known
	}
	// File times advance in ticks, and a second write in the same tick might
	// leave the stamp as it is. So a file that is younger than a tick is not cached.
	tick := 50 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	cacheable := time.Since(info.ModTime()).Abs() > tick

	file, err := os.Open(path)
	if err != nil {
		return Document{Path: path, digest: current, Fault: lang.Sprintf("it cannot be read")}
	}
	defer file.Close()
	d := parse(file)
	d.Path = path
	d.stamp = current
	if cacheable {
		documents.Add(path, d)
	}
	return d
}

// digestOnly is the parser for a file whose content we only compare.
func digestOnly(r io.Reader) Document {
	sum := newFingerprint()
	_, _ = io.Copy(sum, r)
	return Document{digest: sum.String()}
}

// DecodeText decodes as OpenCode does, which lets a BOM or a stray Latin-1 letter pass.
func DecodeText(content []byte) []byte {
	return bytes.ToValidUTF8(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\ufffd"))
}

var (
	// opening matches the first brace, and the $schema that V1 writes after it,
	// which must not count as a change.
	opening     = regexp.MustCompile(`^\{\s*(?:"\$schema"\s*:\s*"[^"]*"\s*,?\s*)?`)
	placeholder = regexp.MustCompile(`\{(env|file):([^}]+)\}`)
)

func parseConfig(r io.Reader) Document {
	raw, _ := io.ReadAll(io.LimitReader(r, maxFileSize))
	raw = DecodeText(raw)
	text := bytes.TrimSpace(raw)
	body := text[len(opening.Find(text)):]
	if isBlank(text) || len(text) > 1 && string(body) == "}" {
		return Document{}
	}
	d := digestOnly(bytes.NewReader(body))

	for _, match := range placeholder.FindAllSubmatch(raw, -1) {
		d.hasPlaceholders = true
		if string(match[1]) == "file" {
			d.references = append(d.references, string(match[2]))
		} else {
			d.variables = append(d.variables, string(match[2]))
		}
	}
	plain, err := hujson.Minimize(append(maskPlaceholders(raw), '\n'))
	if err != nil {
		d.Fault = syntaxFault(err, text)
		return d
	}
	d.readSettings(plain)
	return d
}

// isBlank reports whether a config has nothing but white space and comments.
func isBlank(text []byte) bool {
	rest, err := hujson.Minimize(slices.Concat(text, []byte("\n0")))
	return err == nil && string(rest) == "0"
}

// shortestMask is what maskPlaceholders makes of {env:X}.
const shortestMask = "1111111"

// maskPlaceholders returns a copy with digits in their place. OpenCode fills them
// in before it parses, so they may stand unquoted.
func maskPlaceholders(text []byte) []byte {
	return placeholder.ReplaceAllFunc(text, func(match []byte) []byte { return bytes.Repeat([]byte("1"), len(match)) })
}

var position = regexp.MustCompile(`line (\d+), column (\d+)`)

// syntaxFault leaves out the parser's words, which may quote a secret.
func syntaxFault(err error, text []byte) string {
	at := append(position.FindStringSubmatch(err.Error()), "?", "?", "?")
	fault := lang.Sprintf("it is not valid JSON at line %s, column %s", at[1], at[2])
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return lang.Sprintf("it is not saved as UTF-8")
	case bytes.ContainsAny(text, "“”"):
		return lang.Sprintf("%s (it has curly quotes)", fault)
	}
	return fault
}

// readSettings takes what we need from a config, in both generations' spellings.
// It does not decode into a struct: a setting may have any type, the order of
// keys matters, and encoding/json would let a key "MCP" hide "mcp".
func (d *Document) readSettings(config rawjson.Value) {
	d.Providers = keys(config.Get("provider"), config.Get("providers"))
	d.Shell = config.Get("shell").Text()
	d.defaultAgent = config.Get("default_agent").Text()
	d.agents = keys(config.Get("agent"), config.Get("agents"), config.Get("mode"))
	for _, servers := range []rawjson.Value{config.Get("mcp"), config.Get("mcp", "servers")} {
		rawjson.Scan(servers, func(name string, server rawjson.Value) {
			if server.Get("type").IsString() {
				d.MCPServers = append(d.MCPServers, name)
			} else if string(server.Get("enabled")) == "false" {
				d.SwitchedOff = append(d.SwitchedOff, name)
			}
		})
	}
	_ = json.Unmarshal(config.Get("provider"), &d.Offers) // OpenCode says what is wrong with it.
	for entry := range config.Get("instructions").Elements() {
		if !strings.Contains(entry.Text(), "://") {
			d.instructions = append(d.instructions, cmp.Or(entry.Text(), string(entry)))
		}
	}
	modules := slices.Collect(config.Get("plugin").Elements())
	modules = slices.AppendSeq(modules, config.Get("plugins").Elements())
	rawjson.Scan(config.Get("provider"), func(_ string, p rawjson.Value) { modules = append(modules, p.Get("npm")) })
	for _, module := range modules {
		if path, local := pluginPath(module); local {
			d.references = append(d.references, path)
		}
	}
}

func keys(objects ...rawjson.Value) (names []string) {
	for _, object := range objects {
		rawjson.Scan(object, func(name string, _ rawjson.Value) { names = append(names, name) })
	}
	return names
}

// pluginPath reads "name", ["name", options] or {"package": "name"}, and reports
// whether that is a file or a folder rather than a package.
func pluginPath(entry rawjson.Value) (path string, local bool) {
	if pair := slices.Collect(entry.Elements()); len(pair) > 0 {
		entry = pair[0]
	}
	path = cmp.Or(entry.Text(), entry.Get("package").Text())
	if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
		path = link.Path
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" { // as in file:///C:/plugin.js
			path = path[1:]
		}
	}
	return path, filepath.IsAbs(path) || strings.HasPrefix(path, ".") || strings.HasPrefix(path, "~")
}

// SaysSomething reports whether a config file exists and has any setting.
func SaysSomething(path string) bool { return readConfig(path).digest != "" }
