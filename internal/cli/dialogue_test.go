package cli

import (
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/view"
)

func TestProgressInWideCharactersIsWipedWhole(t *testing.T) {
	var screen strings.Builder
	talk := &dialogue{screen: &screen}
	talk.show("修复 it")
	talk.clear()
	if got, want := screen.String(), "修复 it\r       \r"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAQuestionHidesNoPartOfACommand(t *testing.T) {
	asked := "echo \x1b]; touch x #\a\nls"
	if got, want := termtext.Clean(view.DescribePermission("execute", asked)), `run: echo \u001b]; touch x #\u0007`+"\nls"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONIsSafeForATerminal(t *testing.T) {
	var screen strings.Builder
	if err := (&app{stdout: &screen, json: true}).print("<é\u009b2J\u202e", ""); err != nil || screen.String() != `"<é\u009b2J\u202e"`+"\n" {
		t.Errorf("got %q and %v", &screen, err)
	}
}

func TestOnlyYesGrantsAPermission(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "yep\n": false, "": false} {
		var screen strings.Builder
		talk := (&app{stdin: strings.NewReader(typed), stderr: &screen}).dialogue()
		allowed := talk.permit(t.Context(), "execute", "ls")
		if allowed != want || !strings.HasPrefix(screen.String(), "OpenCode asks to run: ls\nAllow? [y/N] ") {
			t.Errorf("typing %q gave %v, after %q", typed, allowed, &screen)
		}
	}
}
