package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/config"
)

//go:embed starter.yaml
var starter []byte

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a starter configuration", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			f, err := os.OpenFile(a.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and was left as it is", a.configPath)
			} else if err != nil {
				return err
			}
			_, err = f.Write(starter)
			schemaFile := filepath.Join(filepath.Dir(a.configPath), "proviso.schema.json")
			if err := errors.Join(err, f.Close(), os.WriteFile(schemaFile, config.JSONSchema(), 0o644)); err != nil {
				return err
			}
			say(`Wrote %s, and %s for your editor. Next:

  proviso key create my-agent --out agent.pem
  proviso serve`, a.configPath, schemaFile)
			return nil
		},
	}
}

func schemaCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the configuration file", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(config.JSONSchema())
			return err
		},
	}
}
