package briefing

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// Skills are those that Ora has told a chat of.
type Skills []opencode.Skill

// skillEntry matches one in a list. Without a description, it has been removed.
var skillEntry = regexp.MustCompile(`(?m)^- ([^\s:]+)(:[^\n]*)?\n +(\S.*SKILL\.md)$`)

// After returns the Skills once some blocks have come. It leaves s as it is.
func (s Skills) After(blocks Blocks) Skills {
	for _, block := range blocks {
		switch tagOf(block) {
		case handOver:
			continue
		case skillsList:
			s = nil
		}
		for _, entry := range skillEntry.FindAllStringSubmatch(rawjson.Value(block).Get("text").Text(), -1) {
			s = slices.DeleteFunc(slices.Clone(s), func(known opencode.Skill) bool { return known.Path == entry[3] })
			if description, isListed := strings.CutPrefix(entry[2], ":"); isListed {
				s = append(s, opencode.Skill{
					Name:        entry[1],
					Description: strings.TrimSpace(description),
					Path:        entry[3],
				})
			}
		}
	}
	return s
}

// PickedIn returns a block with the text of each Skill that a message names. It reads the disk.
func (s Skills) PickedIn(message string) (blocks []json.RawMessage) {
	for _, skill := range s {
		// That is how Ora's composer writes it. In quotes it is a variable, and Chinese needs no space behind it.
		picked := `(^|[^"'` + "`" + `\w])\$` + regexp.QuoteMeta(skill.Name) + `($|[^\w-])`
		if !strings.Contains(message, "$"+skill.Name) || !regexp.MustCompile(picked).MatchString(message) {
			continue
		}
		if text := skill.Text(); text != "" {
			blocks = append(blocks, prompt.TextBlock(fmt.Sprintf(
				"<picked_skill>\nThe user has picked the skill %s. Follow it. "+
					"Its paths begin in %s.\n\n%s\n</picked_skill>\n\n",
				skill.Name, filepath.Dir(skill.Path), strings.ReplaceAll(text, "</picked_skill", "&lt;/picked_skill"))))
		}
	}
	return blocks
}
