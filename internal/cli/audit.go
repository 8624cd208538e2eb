package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func auditCommand(a *app) *cobra.Command {
	return group("audit", "Check, read, export and erase the log",
		verifyCommand(a), checkpointCommand(a), explainCommand(a), exportCommand(a), recoverCommand(a), eraseCommand(a))
}

func checkpointCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "checkpoint", Short: "Print the latest signed checkpoint, to keep out of the database's reach", Args: takes(0, 0),
		RunE: a.withHistory(0, func(ctx context.Context, l local, _ []string) error {
			last, err := l.store.LastCheckpoint(ctx)
			switch {
			case err != nil:
				return err
			case last.Size == 0:
				return errors.New("there is no checkpoint yet: the gateway signs them while it serves")
			case a.json:
				return printJSON(map[string]any{"size": last.Size, "checkpoint": last.Note})
			}
			_, err = fmt.Print(last.Note)
			return err
		}),
	}
}
