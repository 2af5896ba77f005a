package opencode

import (
	"log/slog"
	"strings"
	"testing"
)

func readStderr(stderr string) (tail, log string) {
	var logged strings.Builder
	c := newStderrLog(slog.New(slog.NewTextHandler(&logged, nil)))
	c.read(strings.NewReader(stderr), nil)
	return c.tail(), logged.String()
}

func TestWhatV1QuotesReachesNeitherLogNorError(t *testing.T) {
	for name, c := range map[string]struct{ stderr, want string }{
		"a config that is not JSON": {
			"\x1b[91m\x1b[1mError: \x1b[0mConfig file at /w/opencode.json is not valid JSON(C): \n--- JSONC Input ---\n{\"apiKey\":\n\"SECRET\" 1}\n" +
				"--- Errors ---\nCommaExpected at line 2, column 10\n   Line 2: \"SECRET\" 1}\n        ^\n--- End ---\n",
			"Error: Config file at /w/opencode.json is not valid JSON(C):\nCommaExpected at line 2, column 10",
		},
		"values of the wrong type": {
			"Error: Configuration is invalid at /w/opencode.json\n↳ Expected string | undefined, got [\"a SECRET\"] provider.x.apiKey\n↳ Expected object, got \"a SECRET\"\n",
			"Error: Configuration is invalid at /w/opencode.json\n↳ Expected string | undefined, got [hidden] provider.x.apiKey\n↳ Expected object, got [hidden]",
		},
		"a request that failed": {
			"Error handling request {\n  params: {\n    env: [\n      {\n        value: \"SECRET\",\n      }\n    ],\n  },\n} {\n  code: -32603,\n}\nand then\n",
			"and then",
		},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			words, log := readStderr(strings.ReplaceAll(c.stderr, "\n", newline))
			if words != c.want || strings.Contains(log, "SECRET") {
				t.Errorf("%s: the tail is %q, want %q; the log is %q", name, words, c.want, log)
			}
		}
	}
}

func TestTheReasonOutlastsALongStderr(t *testing.T) {
	details := strings.Repeat("a line of detail\n", 500) + "the end"
	for stderr, reason := range map[string]string{
		"a banner\nError: the reason\nerror: its cause\n": "Error: the reason\n",
		"the reason\n": "the reason\n",
	} {
		words, _ := readStderr(stderr + details)
		if !strings.HasPrefix(words, reason) || !strings.HasSuffix(words, "the end") || len(words) > tailBytes+10 {
			t.Errorf("the tail is %q", words)
		}
	}
}

func TestALostRaceIsToldFromOtherFailures(t *testing.T) {
	columns := strings.Repeat("          `name` text DEFAULT '' NOT NULL,\n", 30)
	for stderr, want := range map[string]bool{
		"Error: Unexpected error\n\nFailed query: \n        CREATE TABLE `workspace` (\n" + columns +
			"          CONSTRAINT `fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`)\n        );\nparams: \n": true,
		"Error: Standalone server exited before reporting readiness\n    at cli.acp (chunk.js:7:21343)\n": true,
		"Error: Configuration is invalid at /w/opencode.json\n":                                           false,
	} {
		if words, _ := readStderr(stderr); lostRace.MatchString(words) != want {
			t.Errorf("a lost race: %t, for %q", !want, words)
		}
	}
}
