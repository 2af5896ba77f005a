package proctree

import (
	"fmt"
	"strings"
)

// batchCommandLine returns the command line on which cmd.exe runs a .cmd or
// .bat file. Inside quotes cmd.exe takes everything as text except a quote, a
// line break and %NAME%, and none of those can be escaped there.
func batchCommandLine(script string, args []string) (string, error) {
	if strings.Count(script, "%") > 1 {
		return "", fmt.Errorf("cmd.exe would read part of the path %s as a variable; use a folder without %% in its name, or an .exe", script)
	}
	words := []string{`"` + script + `"`}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\"%\r\n\x00") {
			return "", fmt.Errorf("argument %d holds a quote, a %% or a line break, which cmd.exe cannot pass to %s; use an .exe", i+1, script)
		}
		words = append(words, quoteForBatch(arg))
	}
	// No AutoRun commands (/d), no !NAME! (/v:off), and only the outer quotes removed (/s).
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quoteForBatch leaves plain words bare, since scripts compare %1 with them.
func quoteForBatch(arg string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	// To the program behind the script, a final backslash would escape the quote.
	backslashes := arg[len(strings.TrimRight(arg, `\`)):]
	return `"` + arg + backslashes + `"`
}
