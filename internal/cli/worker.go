package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// jobKinds lists every kind of job that a worker can run.
func jobKinds(launcher *opencode.Launcher) []job.Kind {
	return slices.Concat(opinion.Kinds(launcher), []job.Kind{delegate.Kind(launcher)})
}

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     job.WorkerCommand + " ID",
		Short:   "Do the work of a job that has just been queued",
		Example: "  ora-opencode " + job.WorkerCommand + " job_1a2b3c",
		Hidden:  true,
		Args:    usage.Args,
		RunE: func(command *cobra.Command, args []string) error {
			return job.Open(a.env, jobKinds(a.launcher(a.logger()))...).Work(command.Context(), args[0])
		},
	}
}
