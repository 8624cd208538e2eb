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
	"github.com/proviso/proviso/internal/export"
)

// findExport reads a name under exports, an s3:// URL, or the path of a file or
// folder. Only a name needs the configuration, which an auditor does not have.
func (a *app) findExport(place string) (*config.Export, error) {
	if strings.HasPrefix(place, "s3://") {
		return &config.Export{Bucket: place}, nil
	}
	if cfg, err := config.Load(a.configPath, 0); err == nil && cfg.Exports[place] != nil {
		if cfg, err = config.Load(a.configPath, config.UseExports); err != nil {
			return nil, err
		}
		return cfg.Exports[place], nil
	}
	if info, err := os.Stat(place); err == nil && !info.IsDir() || strings.HasSuffix(place, ".jsonl") {
		return &config.Export{Lines: place}, nil
	}
	return &config.Export{Folder: place}, nil
}

func exportCommand(a *app) *cobra.Command {
	var payloads bool
	cmd := &cobra.Command{
		Use: "export [PLACE]", Short: "Copy the signed log out of the database", Args: takes(0, 1),
		Long: "Add what is new in the signed log to a folder, an s3:// URL or a name under exports.\nWith no place, or a new .jsonl file, write all of it as JSON lines.",
		RunE: a.withHistory(0, func(ctx context.Context, l local, args []string) error {
			meter := newMeter()
			size, err := a.export(ctx, export.Source{Store: l.store.Reader, Payloads: payloads, Progress: meter.report}, args)
			if meter.clear(); err != nil {
				return err
			}
			total, err := l.store.Size(ctx)
			if say("The export has %d entries.", size); total > size {
				say("%d more are not signed yet, which the gateway does every second while it serves.", total-size)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&payloads, "payloads", false, "include inputs, facts, results and policies, which erasure will not reach there")
	return cmd
}

func (a *app) export(ctx context.Context, source export.Source, args []string) (size int64, err error) {
	if len(args) == 0 {
		return source.Dump(ctx, os.Stdout)
	}
	e, err := a.findExport(args[0])
	if err != nil {
		return 0, err
	}
	if source.Payloads = source.Payloads || e.Payloads; e.Lines != "" {
		file, err := os.OpenFile(e.Lines, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		if err != nil {
			return 0, fmt.Errorf("%w: name a new file, or a folder to add to", err)
		}
		size, err = source.Dump(ctx, file)
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			_ = os.Remove(e.Lines)
		}
		return size, err
	}
	archive, err := export.Open(ctx, e)
	if err == nil {
		err = archive.Sync(ctx, source)
	}
	if _, diverged := errors.AsType[*audit.Diverged](err); diverged {
		err = fmt.Errorf("%w: see `proviso audit verify --against %s`", err, args[0])
	}
	return archive.Size(), err
}
