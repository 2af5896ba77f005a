package wording

import "testing"

func TestTextCannotCloseItsMarkup(t *testing.T) {
	for got, want := range map[string]string{
		Plain("![*é*](x)"):   `!\[\*é\*\](x)`,
		Code("a.go"):         "`a.go`",
		Code("`a``b"):        "``` `a``b ```",
		Block("x\n"):         "```\nx\n```",
		Block("```\nx\n```"): "````\n```\nx\n```\n````",
		Count(1, "file"):     "1 file",
		Count(0, "file"):     "0 files",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACapitalAddsNothing(t *testing.T) {
	for text, want := range map[string]string{"": "", "élan vital": "Élan vital", "中文": "中文"} {
		if got := Capital(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
