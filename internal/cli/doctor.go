package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) doctorCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "doctor [DIR]",
		Short: "Check that OpenCode is ready, and say how to mend what is not",
		Long: `Check that OpenCode is ready in the workspace DIR, or in the current folder, and
say how to mend what is not. It sends no prompt, and its output is safe to paste
into a bug report. The exit status is 1 if a check fails.

Only Ora can read its settings. If you have set cliPath there, set
ORA_OPENCODE_BIN to the same path for this command.`,
		Example: `  ora-opencode doctor
  ora-opencode doctor ~/code/app --json`,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
		RunE:              a.inFolder(a.doctor),
	})
}

func (a *app) doctor(ctx context.Context, dir string) error {
	a.sayTrying()
	report := doctor.Run(ctx, a.launcher(), dir)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := a.print(report, formatReport(report)); err != nil || report.OK {
		return err
	}
	return errReported
}

func (a *app) sayTrying() {
	if isTerminal(a.stderr) {
		fmt.Fprintln(a.stderr, "Trying OpenCode, which takes a few seconds…")
	}
}

func formatReport(report doctor.Report) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s on %s, in %s\n\n", product.Name, report.Version, report.Platform, termtext.Line(report.Workspace))
	const row = "%-8s %-12s %s\n"
	for _, check := range report.Checks {
		fmt.Fprintf(&text, row, check.Status, check.Name, termtext.Line(check.Summary))
		for _, detail := range check.Details {
			fmt.Fprintf(&text, row, "", "", termtext.Line(detail))
		}
		if check.Mend != "" {
			fmt.Fprintf(&text, row, "", "", "To mend: "+termtext.Line(check.Mend)+".")
		}
	}
	return text.String()
}
