package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
)

func TestAServerRunByHandSaysWhatItIs(t *testing.T) {
	terminal, err := os.Open("/dev/ptmx")
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	over, cancel := context.WithCancel(t.Context())
	cancel() // One that did serve must fail the test, not wait for input.
	for command, words := range map[string]string{"serve": "plugin for Ora", "acp": "to an editor"} {
		var stderr strings.Builder
		status := (&app{stdin: terminal, stdout: io.Discard, stderr: &stderr}).execute(over, []string{command})
		if status != statusBadInvocation || !strings.Contains(stderr.String(), words) {
			t.Errorf("%s ended with status %d, and said %q", command, status, stderr.String())
		}
	}
}
