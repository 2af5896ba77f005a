package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) delegationsCommand() *cobra.Command {
	command := a.withJSON(&cobra.Command{
		Use:   "delegations [ID]",
		Short: "List background research, show a result, or cancel",
		Long: `List the background research that this project's chats have delegated, newest
first. Given an ID, from any project, show that result, or as much as there is.

A chat starts one with /delegate prompt.`,
		Example: `  ora-opencode delegations
  ora-opencode delegations elegant-blue-tiger --wait
  ora-opencode delegations elegant-blue-tiger --cancel`,
		Args: usage.Args,
	})
	all := command.Flags().Bool("all", false, "list those of every project")
	cancel := command.Flags().Bool("cancel", false, "stop it, keeping what it has")
	wait := command.Flags().Bool("wait", false, "wait for its end, and fail unless it is complete")
	atMostOne(command, "all", "cancel", "wait")
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		service, scope := delegate.Open(a.launcher()), delegate.Scope{Dir: dir}
		switch {
		case len(args) == 1 && *all:
			return badInvocation{errors.New("--all lists, so it takes no ID")}
		case len(args) == 1:
			return a.showDelegation(ctx, service, scope, args[0], *cancel, *wait)
		case *cancel || *wait:
			return badInvocation{errors.New("--cancel and --wait need the ID of a delegation")}
		case *all:
			scope = delegate.Scope{}
		}
		return a.listDelegations(service, scope)
	})
	return command
}

type delegationList struct {
	Delegations []delegate.Delegation `json:"delegations"`
}

func (a *app) listDelegations(service *delegate.Service, scope delegate.Scope) error {
	list, faults := service.List(scope)
	if len(list) == 0 {
		return errors.Join(faults, a.print(delegationList{list}, "There are no delegations here. A chat starts one with /delegate prompt.\n"))
	}
	rows := [][]string{{"ID", "STATUS", "STARTED", "TITLE"}}
	for _, d := range list {
		started := "-"
		if !d.Started.IsZero() {
			started = d.Started.Local().Format("2006-01-02 15:04")
		}
		rows = append(rows, []string{d.ID, string(d.Status), started, d.Title})
	}
	return errors.Join(faults, a.print(delegationList{list}, termtext.Columns(rows, "  ")))
}

func (a *app) showDelegation(ctx context.Context, service *delegate.Service, scope delegate.Scope, id string, cancel, wait bool) error {
	// Look in this project first: the opencode-background-agents plugin reused ids across projects.
	found, err := service.Get(scope, id)
	if errors.Is(err, delegate.ErrNotFound) {
		found, err = service.Get(delegate.Scope{}, id)
	}
	scope = delegate.Scope{Chat: found.Chat}
	switch {
	case errors.Is(err, delegate.ErrNotFound):
		return fmt.Errorf("%w: '%s delegations --all' lists those there are", err, product.Name)
	case err != nil:
	case cancel:
		found, err = service.Cancel(ctx, scope, id)
	case wait:
		found, err = service.Wait(ctx, scope, id)
	}
	if err != nil {
		return err
	}

	text := termtext.Clean(found.Markdown())
	if cancel {
		text = termtext.Line(found.ID+" "+found.Status.Outcome()+".") + "\n"
	}
	if err := a.print(found, text); err != nil || !wait || found.Status == delegate.Complete {
		return err
	}
	return errReported
}
