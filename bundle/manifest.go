package bundle

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/mod/semver"
)

const manifestName = "orax.toml"

// A manifest is orax.toml in any of its forms. In a package it may have an
// artifact; in a marketplace it has either a URL and digest, or targets.
type manifest struct {
	Resolver     int           `toml:"resolver"`
	Identifier   string        `toml:"identifier"`
	Title        string        `toml:"title,omitempty"`
	Kind         string        `toml:"kind"`
	Version      string        `toml:"version"`
	Description  string        `toml:"description"`
	Homepage     string        `toml:"homepage,omitempty"`
	License      string        `toml:"license,omitempty"`
	URL          string        `toml:"url,omitempty"`
	SHA256       string        `toml:"sha256,omitempty"`
	Head         *head         `toml:"head"`
	Dependencies *dependencies `toml:"dependencies"`
	Artifact     artifact      `toml:"artifact,omitempty"`
	Targets      []download    `toml:"targets,omitempty"`
}

type head struct {
	Repository string `toml:"repository"`
	Branch     string `toml:"branch"`
}

type dependencies struct {
	Ora string `toml:"ora,omitempty"`
}

type artifact struct {
	Target string `toml:"target"`
}

type download struct {
	Target string `toml:"target"`
	URL    string `toml:"url"`
	SHA256 string `toml:"sha256"`
}

// parseSourceManifest reads the checkout's manifest. Ora would ignore a
// misspelt key; here it is a mistake.
func parseSourceManifest(file string, content []byte) (manifest, error) {
	root := parseTOML(file, content)
	m := readSharedKeys(root)
	root.refuseUnknown()
	return m, root.err()
}

// parsePackedManifest reads a package's manifest as Ora does.
func parsePackedManifest(content []byte) (manifest, error) {
	root := parseTOML(manifestName, content)
	m := readSharedKeys(root)
	if table := root.child("artifact"); table != nil {
		m.Artifact.Target = table.requiredText("target", "x86_64-unknown-linux-gnu", tripleRule)
	}
	for _, key := range []string{
		"sha256", "targets", "workbench", "webview", "marketplace_visible", "agent_configuration",
	} {
		if root.values[key] != nil {
			root.faultf(key, "is refused in an agent's package: remove it")
		}
	}
	return m, root.err()
}

func readSharedKeys(root *table) manifest {
	root.number("resolver", 1)
	m := manifest{
		Resolver:    1,
		Identifier:  root.requiredText("identifier", "acme.agent", identifierRule),
		Title:       root.text("title", plainText(128)),
		Kind:        root.requiredText("kind", "agent", oneOf("agent")),
		Version:     root.requiredText("version", "1.0.0", versionRule),
		Description: root.requiredText("description", "What the plugin does.", plainText(1000)),
		Homepage:    root.text("homepage", httpsRule),
		License:     root.text("license", licenseRule),
	}
	if table := root.child("head"); table != nil {
		m.Head = &head{
			Repository: table.requiredText("repository", "https://github.com/acme/agent", httpsRule),
			Branch:     table.requiredText("branch", "main", plainText(255)),
		}
	}
	if table := root.child("dependencies"); table != nil {
		m.Dependencies = &dependencies{table.text("ora", rangeRule)}
	}
	return m
}

// tripleRule suggests only the triples that Ora selects, but accepts the others too.
var tripleRule = rule{oneOf(triples()...).wanted, oneOf(append(triples(), unselectedTriples...)...).holds}

var slug = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

var identifierRule = rule{"one or two dot-separated names of a-z, 0-9 and inner hyphens, " +
	"up to 63 bytes each", func(s string) bool {
	slugs := strings.Split(s, ".")
	return len(slugs) <= 2 &&
		!slices.ContainsFunc(slugs, func(s string) bool { return len(s) > 63 || !slug.MatchString(s) })
}}

var versionRule = rule{`a full version without a "v", such as "1.2.3"`, func(s string) bool {
	return semver.Canonical("v"+s)+semver.Build("v"+s) == "v"+s
}}

func plainText(limit int) rule {
	return rule{fmt.Sprintf("one line of 1 to %d bytes, with no space around it", limit), func(s string) bool {
		return s != "" && len(s) <= limit && s == strings.TrimSpace(s) && !strings.ContainsFunc(s, unicode.IsControl)
	}}
}

var licenseRule = rule{`up to 256 ASCII characters, such as "Apache-2.0"`, func(s string) bool {
	return plainText(256).holds(s) && !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}}

var httpsRule = rule{"an https:// address of up to 2048 bytes, without credentials, " +
	"query or fragment", func(s string) bool {
	address, err := url.Parse(s)
	return err == nil && len(s) <= 2048 && address.Scheme == "https" && address.Hostname() != "" &&
		address.User == nil && !strings.ContainsAny(s, "?#")
}}

const comparator = ` *([<>]=?|[=~^])? *\d+(\.[*xX](\.[*xX])?|\.\d+(\.[*xX]|` +
	`\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)?)? *`

var rangeRule = rule{`a Cargo-style range, such as ">=0.6, <0.8"`,
	regexp.MustCompile(`^( *[*xX] *|` + comparator + `(,` + comparator + `)*)$`).MatchString}
