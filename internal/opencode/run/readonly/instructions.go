package readonly

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

// checkInstructions looks at the files that OpenCode would send by itself, such as AGENTS.md.
// If the model must do without them, it says why.
func (t toolbox) checkInstructions(ctx context.Context, snapshot config.Snapshot) (run.Warning, error) {
	policy, err := t.policy(ctx)
	if err != nil {
		return "", err
	}
	files, opaque := snapshot.Instructions()
	if opaque != "" {
		return run.Warning(lang.Sprintf("The model gets no instruction files, because those in %s cannot be checked for secrets: name them by plain paths or patterns.", opaque)), nil
	}
	for _, file := range files {
		if policy.Withholds(ctx, file) {
			return run.Warning(lang.Sprintf("The model gets no instruction files, because %s is withheld.", file)), nil
		}
	}
	return "", nil
}
