package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/server"
)

func serveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the gateway", Args: takes(0, 0),
		Long: "Run the gateway. SIGHUP reloads the configuration; SIGTERM drains and stops.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return server.Run(cmd.Context(), server.Options{Config: a.configPath, Stderr: os.Stderr, Version: version()})
		},
	}
}
