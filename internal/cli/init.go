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
	"github.com/proviso/proviso/internal/rehearsal"
)

//go:embed starter.yaml
var starter []byte

//go:embed starter.test.yaml
var starterTests []byte

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a starter configuration and its tests", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if err := writeNew(a.configPath, starter); err != nil {
				return err
			}
			dir := filepath.Dir(a.configPath)
			tests, schemaFile := filepath.Join(dir, "proviso"+rehearsal.Suffix), filepath.Join(dir, "proviso.schema.json")
			if err := errors.Join(writeNew(tests, starterTests), os.WriteFile(schemaFile, config.JSONSchema(), 0o644)); err != nil {
				return err
			}
			say(`Wrote %s, its tests in %s, and %s for your editor. Next:

  proviso test
  proviso key create my-agent --out agent.pem
  proviso serve`, a.configPath, tests, schemaFile)
			return nil
		},
	}
}

// writeNew writes a file that does not exist yet.
func writeNew(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and was left as it is", path)
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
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
