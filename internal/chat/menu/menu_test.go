package menu_test

import (
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
)

func TestACommandTitlesItsChatInTheUsersLanguage(t *testing.T) {
	defer lang.Set(lang.English)
	command := menu.Command[any]{Name: menu.Prefix + "adversarial-review", Description: "质疑设计 · [FOCUS]"}
	for language, want := range map[lang.Language][2]string{
		lang.English: {"Adversarial review", "Adversarial review: 缓存"},
		lang.Chinese: {"质疑设计", "/adversarial-review 缓存"},
	} {
		lang.Set(language)
		if got := [2]string{command.Title(""), command.Title("缓存")}; got != want {
			t.Errorf("in %s the titles are %q", language, got)
		}
	}
}
