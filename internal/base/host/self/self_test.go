package self

import "testing"

func TestAPathStaysOneWord(t *testing.T) {
	for _, c := range []struct{ path, system, want string }{
		{"/opt/ora-opencode", "linux", "/opt/ora-opencode"},
		{"/home/李 明/it's $HOME", "linux", `'/home/李 明/it'\''s $HOME'`},
		{`C:\Users\O’Neil's $x\a.exe`, "windows", `& 'C:\Users\O’’Neil''s $x\a.exe'`},
	} {
		if got := command(c.path, c.system); got != c.want {
			t.Errorf("on %s, got %s, want %s", c.system, got, c.want)
		}
	}
}
