package cli

import (
	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     job.WorkerCommand + " ID",
		Short:   "Do the work of a job that has just been queued",
		Example: "  ora-opencode " + job.WorkerCommand + " job_1a2b3c",
		Hidden:  true,
		Args:    usage.Args,
		RunE: func(command *cobra.Command, args []string) error {
			launcher := a.launcher()
			kinds := append(opinion.Kinds(launcher), delegate.Kind(launcher))
			return job.Open(a.env, kinds...).Work(command.Context(), args[0])
		},
	}
}
