package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// A Proposal is a config that OpenCode must not load, because it is under review. It yields
// only its rules, for OpenCode to resolve, and what it says about models.
type Proposal struct {
	Rules []ProposedRules
	// DefaultAgent is the agent that it gives chats, or "".
	DefaultAgent string
	// Models is text that differs whenever its choice of models and providers does. It is "" for none.
	Models string
}

// ProposedRules are the rules for one agent, or with "" for all.
type ProposedRules struct {
	Agent string
	// Key is their name in an agent's config, in either generation's spelling.
	Key   string
	Value rawjson.Value
}

var (
	configName = regexp.MustCompile(`^(\.opencode/)?opencode\.jsonc?$`)
	agentName  = regexp.MustCompile(`^\.opencode/(?:agents?|modes?)/(.+)\.md$`)
	// stringOrPlaceholder finds the placeholders that stand outside any string.
	stringOrPlaceholder = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|` + placeholder.String())
	frontMatter         = regexp.MustCompile(`(?s)^---\r?\n(.*?)\n---`)
)

// IsProposal reports whether OpenCode reads settings from a file of that name, given with slashes
// from a folder in which it looks.
func IsProposal(name string) bool { return configName.MatchString(name) || agentName.MatchString(name) }

// ParseProposal reads the content of such a file.
func ParseProposal(name string, content []byte) (Proposal, error) {
	content = DecodeText(content)
	config := rawjson.Value("{}")
	if agent := agentName.FindStringSubmatch(name); agent != nil {
		settings, err := parseFrontMatter(content)
		if err != nil {
			return Proposal{}, err
		}
		config = config.With(settings, "agent", agent[1])
	} else if !isBlank(content) {
		text := stringOrPlaceholder.ReplaceAllFunc(content, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return maskPlaceholders(match)
		})
		var err error
		if config, err = hujson.Minimize(append(text, '\n')); err != nil {
			return Proposal{}, errors.New(syntaxFault(err, content))
		}
	}
	p := Proposal{DefaultAgent: config.Get("default_agent").Text()}
	err := p.take("", config)
	for _, section := range []string{"agent", "agents", "mode"} {
		rawjson.Scan(config.Get(section), func(agent string, settings rawjson.Value) {
			err = cmp.Or(err, p.take(strings.Clone(agent), settings))
		})
	}
	return p, err
}

var (
	// plainWithColon matches a line such as "description: Use when: x", which OpenCode lets pass.
	plainWithColon = regexp.MustCompile(`(?m)^(\w+): +([^"'\[{|>\s].*:.*?)\r?$`)
	decisiveKey    = regexp.MustCompile(`(?m)^\s*(permissions?|tools|model)\s*:`)
	yamlLine       = regexp.MustCompile(`line (\d+)`)
)

// parseFrontMatter returns an agent's settings. Broken ones count as none, unless they have rules or a model.
func parseFrontMatter(content []byte) (rawjson.Value, error) {
	front := frontMatter.FindSubmatch(content)
	if front == nil {
		return rawjson.Value("{}"), nil
	}
	var settings yaml.Node
	err := yaml.Unmarshal(front[1], &settings)
	if err != nil && yaml.Unmarshal(plainWithColon.ReplaceAll(front[1], []byte("$1: |-\n  $2")), &settings) == nil {
		err = nil
	}
	switch {
	case err != nil && decisiveKey.Match(front[1]):
		line, _ := strconv.Atoi(append(yamlLine.FindStringSubmatch(err.Error()), "1", "1")[1])
		return nil, lang.Errorf("its front matter is not valid YAML near line %d", line+1)
	case err != nil || len(settings.Content) == 0:
		return rawjson.Value("{}"), nil
	}
	return fromYAML(settings.Content[0]), nil
}

// take adds the settings of one agent, or the general ones.
func (p *Proposal) take(agent string, settings rawjson.Value) error {
	for _, key := range []string{
		"model", "small_model", "provider", "providers", "enabled_providers", "disabled_providers", "policies",
	} {
		if value := settings.Get(key); value != nil {
			p.Models += fmt.Sprintf("%s %s %s\n", agent, key, value)
		}
	}
	for _, key := range []string{"permission", "permissions", "tools"} {
		value := settings.Get(key)
		if value == nil {
			continue
		}
		// OpenCode's own complaint would quote a pattern, with any variable in it filled in.
		if !hasOnlyEffects(value) {
			return lang.Errorf("its %q has a value that is neither allow, ask nor deny", key)
		}
		p.Rules = append(p.Rules, ProposedRules{agent, key, value})
	}
	return nil
}

func hasOnlyEffects(rules rawjson.Value) bool {
	valid := true
	switch {
	case rules.IsObject():
		rawjson.Scan(rules, func(_ string, rule rawjson.Value) { valid = valid && hasOnlyEffects(rule) })
	case rules.IsArray():
		for rule := range rules.Elements() {
			valid = valid && hasOnlyEffects(rule.Get("effect"))
		}
	default:
		valid = slices.Contains([]string{Allow, Ask, Deny, "true", "false"}, cmp.Or(rules.Text(), string(rules)))
	}
	return valid
}

// fromYAML keeps the order of keys, on which rules depend. An alias becomes null.
func fromYAML(node *yaml.Node) rawjson.Value {
	switch {
	case node.Kind == yaml.MappingNode:
		object := rawjson.Value("{}")
		for pair := range slices.Chunk(node.Content, 2) {
			object = object.With(fromYAML(pair[1]), pair[0].Value)
		}
		return object
	case node.Kind == yaml.SequenceNode:
		elements := []json.RawMessage{}
		for _, element := range node.Content {
			elements = append(elements, json.RawMessage(fromYAML(element)))
		}
		return rawjson.Encode(elements)
	case node.Kind != yaml.ScalarNode:
		return rawjson.Value("null")
	case node.Tag == "!!bool":
		return rawjson.Encode(strings.EqualFold(node.Value, "true"))
	}
	return rawjson.Encode(node.Value)
}
