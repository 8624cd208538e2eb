package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
	"github.com/proviso/proviso/internal/server"
	"github.com/proviso/proviso/internal/store"
)

// local is what a command that opens the store directly works with.
type local struct {
	cfg   *config.Config
	store *store.Store
}

// withStore runs a command on the configured store, which a gateway may be serving from.
func (a *app) withStore(use config.Use, run func(ctx context.Context, l local, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(a.configPath, use|config.UseStore)
		if err != nil {
			return err
		}
		s, err := store.Open(cmd.Context(), server.StoreOptions(cfg))
		if err != nil {
			return err
		}
		return errors.Join(run(cmd.Context(), local{cfg, s}, args), s.Close())
	}
}

// withHistory is withStore for a command that must not mistake a store it has
// just made for one with nothing wrong in it.
func (a *app) withHistory(use config.Use, run func(ctx context.Context, l local, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(a.configPath, config.UseStore)
		if err != nil {
			return err
		}
		if _, err := os.Stat(store.FileIn(cfg.Data)); err != nil && cfg.Database == "" {
			return fmt.Errorf("there is no store yet: %w", err)
		}
		return a.withStore(use, run)(cmd, args)
	}
}

// configured requires name to be a key of a section of the configuration.
func configured[T any](section string, names map[string]T, name string) error {
	if _, ok := names[name]; ok {
		return nil
	}
	if nearest := schema.Nearest(name, slices.Sorted(maps.Keys(names))); nearest != "" {
		return fmt.Errorf("%q is not under `%s` in the configuration: did you mean %q?", name, section, nearest)
	}
	return fmt.Errorf("%q is not under `%s` in the configuration: add it there first", name, section)
}
