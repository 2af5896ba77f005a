package opencode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestASkillReadsTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "---\nname: tidy\n---\nKeep it 整洁.\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{
		clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", " \n"),
	} {
		skill := Skill{Path: filepath.Join(t.TempDir(), "SKILL.md")}
		if err := os.WriteFile(skill.Path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := skill.Text(); got != "Keep it 整洁." {
			t.Errorf("%q reads as %q", saved, got)
		}
	}
}
