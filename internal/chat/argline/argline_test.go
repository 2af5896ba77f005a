package argline

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

func someFlags() *pflag.FlagSet {
	flags := NewFlags()
	flags.String("base", "", "")
	flags.Bool("wait", false, "")
	return flags
}

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" \r\n":                                nil,
		"--wait --":                            {"--wait"},
		"--base":                               {"--base"},
		"--base main --wait it's  \"so\"\n  x": {"--base=main", "--wait", "--", "it's  \"so\"\n  x"},
		"why does --wait hang $(here)":         {"--", "why does --wait hang $(here)"},
		"-- --wait hangs":                      {"--", "--wait hangs"},
		"\ufeff—Base\u00a0“my branch”\r\ngo": {"--base=my branch", "--", "go"},
		"--base='a b' –wait":                 {"--base=a b", "--wait"},
		"--base 'open go":                    {"--base='open", "--", "go"},
		"- one\n- two":                       {"--", "- one\n- two"},
		"-1 is returned":                     {"--", "-1 is returned"},
		"---\ntitle":                         {"--", "---\ntitle"},
		"－－base＝「我的 分支」\u3000——wait\u3000看看": {"--base=我的 分支", "--wait", "--", "看看"},
		"——为什么":        {"--", "——为什么"},
		"--unknown go": {"--unknown", "--", "go"},
		"-x go":        {"-x", "--", "go"},
	} {
		if got := Split(someFlags(), line); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestWords(t *testing.T) {
	line := "\ufeff`job_1` —JSON --base “My Branch” --Model='a/B c'\r\n"
	if got, want := Words(someFlags(), line), []string{"job_1", "--json", "--base=My Branch", "--model=a/B c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
