package readonly

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

// checkInstructions looks at the files that OpenCode would send by itself, such as AGENTS.md.
// If the model must do without them, it says why.
func checkInstructions(
	ctx context.Context, snapshot config.Snapshot, policy *secrets.Policy, mirror *config.Mirror,
) string {
	files, opaque := snapshot.Instructions()
	if opaque != "" {
		return lang.Sprintf("The model gets no instruction files, because those in %s cannot be checked for secrets: "+
			"name them by plain paths or patterns.", mirror.Source(opaque))
	}
	for _, file := range files {
		if policy.Withholds(ctx, file, mirror.Source) {
			return lang.Sprintf("The model gets no instruction files, because %s is withheld.", mirror.Source(file))
		}
	}
	return ""
}
