package server

import (
	"context"

	"github.com/proviso/proviso/internal/config"
)

func init() { services = append(services, watchPlans) }

// watchPlans must come after startRuns.
func watchPlans(_ context.Context, s *Server, _ *config.Config) error {
	s.mcp.Runs.WatchPlans()
	return nil
}
