package environ

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestWithLeavesTheOriginalAlone(t *testing.T) {
	original := Env{"A=1", "B=2", "A=3"}
	changed := original.With("A", "x=y")
	if want := (Env{"B=2", "A=x=y"}); !slices.Equal(changed, want) {
		t.Errorf("With = %q, want %q", changed, want)
	}
	if got := original.Get("A"); got != "3" {
		t.Errorf("the original's A = %q, want its last value, 3", got)
	}
}

func TestTypedPath(t *testing.T) {
	env := Env{"HOME=/home/zoë", "USERPROFILE=/home/zoë"}
	for typed, want := range map[string]string{
		`/opt/open code`:        "/opt/open code",
		"  \"/opt/oc\" \r\n":    "/opt/oc",
		`'/opt/oc'`:             "/opt/oc",
		`“ /opt/oc ”`:           "/opt/oc",
		`"~/bin/oc"`:            filepath.FromSlash("/home/zoë/bin/oc"),
		`~`:                     filepath.FromSlash("/home/zoë"),
		`~other/oc`:             "~other/oc",
		`/opt/o'brien/opencode`: "/opt/o'brien/opencode",
	} {
		if got := env.TypedPath(typed); got != want {
			t.Errorf("TypedPath(%q) = %q, want %q", typed, got, want)
		}
	}
}
