package server

import (
	"context"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/runs"
)

// startRuns serves scripts, over HTTP and MCP.
func startRuns(ctx context.Context, s *Server, cfg *config.Config) error {
	runner, err := runs.Start(ctx, s.Gateway, cfg.Sandbox, runs.Options{Log: s.Log, Metrics: s.metrics})
	if err != nil {
		return err
	}
	s.onClose(func(context.Context) error { runner.Close(); return nil })
	s.api.RouteRuns(runner)
	s.mcp.Runs = runner
	return nil
}
