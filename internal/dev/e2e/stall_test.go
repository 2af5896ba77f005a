package e2e_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	stallProgram = "stalling-reader"
	// stallWord makes Ora stop reading, where it first shows in the adapter's output.
	stallWord = "stop-reading-here"
)

// A stall is a pause in Ora's reading. The simulator never makes one, so a program
// between it and the adapter does. The pause lasts as long as this file exists.
type stall string

func startStalling(t *testing.T, rig *testenv.Rig) (*testenv.Ora, stall) {
	t.Helper()
	file := filepath.Join(rig.Root, "stalled")
	rig.Host.Plugin = sim.Direct(testenv.Double(t, testenv.Adapter))
	rig.Host.Plugin.Command = append([]string{testenv.Double(t, stallProgram), file}, rig.Host.Plugin.Command...)
	ora := rig.Start()
	t.Cleanup(func() { _ = os.Remove(file) }) // It is still there only if the test has failed.
	return ora, stall(file)
}

func (s stall) await(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "Ora stops reading", func() bool { return exists(string(s)) })
}

func (s stall) end(t *testing.T) {
	t.Helper()
	testenv.Check(t, os.Remove(string(s)))
}

// readWithAStall is the stallProgram. Its arguments are the stall's file and a command.
func readWithAStall() int {
	adapter := exec.Command(os.Args[2], os.Args[3:]...)
	adapter.Stdin, adapter.Stderr = os.Stdin, os.Stderr
	output, err := adapter.StdoutPipe()
	if err == nil {
		err = adapter.Start()
	}
	if err == nil {
		err = errors.Join(copyWithAStall(output, os.Args[1]), adapter.Wait())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func copyWithAStall(output io.Reader, file string) error {
	output = io.TeeReader(output, os.Stdout)
	piece := make([]byte, 4<<10)
	for recent := []byte{}; !bytes.Contains(recent, []byte(stallWord)); {
		n, err := output.Read(piece)
		if err != nil {
			return fmt.Errorf("the adapter never said %s: %w", stallWord, err)
		}
		recent = append(recent[max(0, len(recent)-len(stallWord)):], piece[:n]...)
	}
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	for exists(file) {
		time.Sleep(5 * time.Millisecond)
	}
	_, err := io.Copy(io.Discard, output)
	return err
}
