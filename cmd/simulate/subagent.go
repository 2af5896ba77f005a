package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
)

func (s *simulation) runSubagent(ctx context.Context) (string, error) {
	const answer = "The subagent has finished."
	turn, err := s.showTurn(ctx, mockmodel.Script(
		mockmodel.Subagent("general", "Check the shell", mockmodel.Shell("echo ready"), mockmodel.Text("The shell is ready")),
		mockmodel.Text(answer)))
	switch {
	case err != nil:
		return "", err
	case len(turn.Permissions) != 1:
		return "", fmt.Errorf("%s came from the subagent, not one", wording.Count(len(turn.Permissions), "permission request"))
	case len(turn.Cards) != 1:
		return "", fmt.Errorf("the turn has %s, not one", wording.Count(len(turn.Cards), "card"))
	case turn.Text != answer:
		return "", fmt.Errorf("the answer was %q, not %q", turn.Text, answer)
	}
	lines := []string{" echo ready\n", "General 1: The shell is ready\n", "**** [GENERAL FINISHED] ****"}
	for _, line := range lines {
		if !strings.Contains(turn.Cards[0].Text, line) {
			return "", fmt.Errorf("the task's card lacks %q", strings.TrimSpace(line))
		}
	}
	return wording.Count(len(lines), "line") + " on its card, 1 permission granted", nil
}
