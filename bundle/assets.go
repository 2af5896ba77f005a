package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	settingsName    = "assets/config.json"
	maxSettingsSize = 256 << 10
	maxSettings     = 128
)

var settingID = regexp.MustCompile(`^[a-z][A-Za-z0-9]{0,63}$`)

// checkSettings holds a settings form against Ora's rules; a plugin that breaks
// one cannot start. It also reports whether only recent hosts accept the form.
func checkSettings(content []byte) (needsRecentOra bool, err error) {
	if len(content) > maxSettingsSize || !utf8.Valid(content) {
		return false, errors.New("it must be UTF-8, of 256 KiB at most")
	}
	form, err := members(content)
	if err != nil {
		return false, err
	}
	keys := []string{"schemaVersion", "settings"}
	switch string(form["schemaVersion"]) {
	case "1":
	case "2":
		keys = append(keys, "agent")
		needsRecentOra = true
	default:
		return false, errors.New(`it needs "schemaVersion": 1`)
	}
	if err := onlyKeys(form, keys...); err != nil {
		return false, err
	}
	settings, err := members(form["settings"])
	if err != nil {
		return false, fmt.Errorf("settings: %w", err)
	}
	if len(settings) < 1 || len(settings) > maxSettings {
		return false, fmt.Errorf("it has %d settings: declare 1 to %d", len(settings), maxSettings)
	}
	for _, id := range slices.Sorted(maps.Keys(settings)) {
		setting, err := members(settings[id])
		if err == nil {
			err = checkSetting(id, setting)
		}
		if err != nil {
			return false, fmt.Errorf("setting %q: %w", id, err)
		}
		needsRecentOra = needsRecentOra || setting["secret"] != nil
	}
	return needsRecentOra, nil
}

func checkSetting(id string, setting map[string]json.RawMessage) error {
	if !settingID.MatchString(id) {
		return errors.New("name it with up to 64 letters and digits, starting with a small letter")
	}
	if err := onlyKeys(setting, "type", "title", "description", "required", "order", "default", "secret"); err != nil {
		return err
	}
	kind := rawjson.Value(setting["type"]).Text()
	isOfKind := map[string]func(json.RawMessage) bool{
		"string":  is[string],
		"number":  is[float64],
		"boolean": is[bool],
	}[kind]
	if isOfKind == nil {
		return errors.New(`its type must be "string", "number" or "boolean"`)
	}
	for _, field := range []struct {
		key   string
		limit int
	}{{"title", 120}, {"description", 2000}} {
		text := rawjson.Value(setting[field.key]).Text()
		if strings.TrimSpace(text) == "" || utf8.RuneCountInString(text) > field.limit {
			return fmt.Errorf("give it a %s of 1 to %d characters", field.key, field.limit)
		}
	}
	for _, field := range []struct {
		key, kind string
		holds     func(json.RawMessage) bool
	}{
		{"default", kind, isOfKind}, {"required", "boolean", is[bool]}, {"secret", "boolean", is[bool]},
		{"order", "whole number", is[int64]},
	} {
		if value := setting[field.key]; value != nil && !field.holds(value) {
			return fmt.Errorf("its %q must be a %s", field.key, field.kind)
		}
	}
	return nil
}

// is reports whether raw holds a T.
func is[T any](raw json.RawMessage) bool {
	return json.Unmarshal(raw, new(T)) == nil && string(raw) != "null"
}

func onlyKeys(object map[string]json.RawMessage, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			return fmt.Errorf("%q is not a known key: remove it, or rename it to one of %s",
				key, strings.Join(known, ", "))
		}
	}
	return nil
}

// members decodes a JSON object, refusing the repeated keys that
// [json.Unmarshal] lets through.
func members(object []byte) (found map[string]json.RawMessage, err error) {
	if !bytes.HasPrefix(bytes.TrimSpace(object), []byte("{")) {
		return nil, errors.New("it must be a JSON object, with nothing before its {")
	}
	if err := json.Unmarshal(object, &found); err != nil {
		return nil, fmt.Errorf("it must be valid JSON: %w", err)
	}
	seen := map[string]bool{}
	rawjson.Scan(object, func(key string, _ rawjson.Value) {
		if seen[key] {
			err = cmp.Or(err, fmt.Errorf("%q appears twice: keep one", key))
		}
		seen[key] = true
	})
	return found, err
}

const (
	logoName    = "logo.svg"
	maxLogoSize = 50 << 10
)

var outsideReference = regexp.MustCompile(`(?i)^\s*(https?:|//|data:|javascript:)`)

// checkLogo reports why Ora would ignore an SVG logo.
func checkLogo(content []byte) error {
	if len(content) > maxLogoSize {
		return errors.New("it must be 50 KiB at most")
	}
	isSVG := false
	for decoder := xml.NewDecoder(bytes.NewReader(content)); ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && isSVG:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it must hold an <svg> element")
		case err != nil:
			return fmt.Errorf("it must be well-formed: %w", err)
		}
		element, _ := token.(xml.StartElement)
		switch strings.ToLower(element.Name.Local) {
		case "svg":
			isSVG = true
		case "script", "foreignobject":
			return fmt.Errorf("remove its <%s>", element.Name.Local)
		}
		for _, attribute := range element.Attr {
			name := strings.ToLower(attribute.Name.Local)
			if strings.HasPrefix(name, "on") || name == "href" && outsideReference.MatchString(attribute.Value) {
				return fmt.Errorf("remove the %s attribute of its <%s>", attribute.Name.Local, element.Name.Local)
			}
		}
	}
}
