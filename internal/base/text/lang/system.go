package lang

import (
	"cmp"
	"runtime"
	"strings"
	"sync"

	"github.com/jeandeaual/go-locale"
)

// Parse reads the setting. Getenv gives the locale variables, for "auto".
func Parse(text string, getenv func(string) string) (Language, error) {
	switch name := strings.ToLower(text); {
	case name == "auto":
		return ofSystem(getenv), nil
	case isChinese(name) || strings.Contains(name, "中文"):
		return Chinese, nil
	case strings.HasPrefix(name, "en"):
		return English, nil
	}
	return "", Errorf("%q is no language: use auto, zh-CN or en", text)
}

func ofSystem(getenv func(string) string) Language {
	name := cmp.Or(getenv("LC_ALL"), getenv("LC_MESSAGES"), getenv("LANG"))
	if name == "" {
		name = systemSetting()
	}
	if isChinese(strings.ToLower(name)) {
		return Chinese
	}
	return English
}

// systemSetting is what a desktop program has to go by on Windows and macOS.
var systemSetting = sync.OnceValue(func() (name string) {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		name, _ = locale.GetLocale() // English is the fallback.
	}
	return name
})

func isChinese(name string) bool { return strings.HasPrefix(name, "zh") }
