package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/server"
)

func auditCommand(a *app) *cobra.Command {
	return group("audit", "Check and read the log", verifyCommand(a), checkpointCommand(a), explainCommand(a))
}

func verifyCommand(a *app) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use: "verify", Short: "Check the whole log, and name the first bad entry", Args: takes(0, 0),
		RunE: a.withHistory(config.UseKey, func(ctx context.Context, l local, _ []string) (err error) {
			var trust audit.Trust
			if trust.Key, err = server.PublicKey(ctx, l.cfg); err != nil {
				return err
			}
			for _, file := range files {
				text, err := os.ReadFile(file)
				if err != nil {
					return err
				}
				// As it was signed, whatever an editor has done to the ends of its lines.
				signed := strings.Trim(strings.ReplaceAll(string(text), "\r\n", "\n"), "\ufeff\n") + "\n"
				trust.Checkpoints = append(trust.Checkpoints, signed)
			}
			report, err := audit.Verify(ctx, l.store, trust)
			if err != nil {
				return err
			}
			return a.show(report, func(t *table) { describeReport(t, report) })
		}),
	}
	cmd.Flags().StringArrayVar(&files, "checkpoint", nil, "a `file` with an exported checkpoint that the log must still contain; may be repeated")
	return cmd
}

func describeReport(t *table, r audit.Report) {
	t.row(fmt.Sprintf("The log verifies: %d entries about %d actions; the first %d are under a signed checkpoint.", r.Entries, r.Actions, r.Signed))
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
