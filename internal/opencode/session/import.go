package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Import makes a new session of c and returns its id. No model is asked.
func Import(ctx context.Context, l *opencode.Launcher, c opencode.Conversation) (string, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return "", err
	}
	generation := l.GenerationOf(cli)
	start := time.Now().Add(-time.Duration(len(c.Messages)) * time.Millisecond)
	id := NewID("ses", ^start.UnixMilli()) // Sessions sort newest first.
	err = l.Run(ctx, cli, generation.Import.ImportCommand(c, id, start), func(stdout io.Reader) error {
		output, err := io.ReadAll(stdout)
		if err == nil && !bytes.Contains(output, []byte(id)) {
			return errors.New("it ended without naming the new session")
		}
		return err
	})
	if death, ok := errors.AsType[*opencode.ExitError](err); ok && generation.Database.FailedToOpen(death.Stderr) {
		return "", errors.New("this OpenCode cannot open the history that a newer one made: name that one in ORA_OPENCODE_BIN")
	}
	if err != nil {
		return "", fmt.Errorf("OpenCode %s did not import the session: %w", cli.Version, err)
	}
	return id, nil
}
