package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/demo"
)

func demoCommand(*app) *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Tell the whole story, offline, with the real gateway and a built-in shop", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), os.Stdout, serve) },
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "stay up afterwards, with a link to the console and what to paste into an MCP client")
	return cmd
}
