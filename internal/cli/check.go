package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/policy"
)

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Check the configuration, and type-check its rules", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			cfg, err := config.Load(a.configPath, config.UseAll)
			if err != nil {
				return err
			}
			p, err := policy.Compile(cfg)
			if err != nil {
				return err
			}
			report := struct {
				Policy       string        `json:"policy"`
				Agents       int           `json:"agents"`
				Capabilities int           `json:"capabilities"`
				Sandbox      sandboxReport `json:"sandbox"`
			}{p.Hash, len(cfg.Agents), len(cfg.Capabilities), checkSandbox(cfg.Sandbox)}
			return a.show(report, func(t *table) {
				t.row(a.configPath + " is valid.")
				t.row("agents", fmt.Sprint(report.Agents))
				t.row("capabilities", fmt.Sprint(report.Capabilities))
				t.row("policy", report.Policy)
				t.row("sandbox", report.Sandbox.String())
			})
		},
	}
}
