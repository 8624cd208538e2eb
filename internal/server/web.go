package server

import (
	"context"
	"sync"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/console"
	"github.com/proviso/proviso/internal/notify"
	"github.com/proviso/proviso/internal/tally"
)

// startConsole serves the console, and keeps its counts and the notifications
// going. It comes after startRuns, whose runs it shows.
func startConsole(_ context.Context, s *Server, cfg *config.Config) error {
	pages, outbox := console.New(s.Gateway, s.mcp.Runs, s.Log), notify.NewOutbox(s.Gateway, s.Log, s.metrics)
	configure := func(cfg *config.Config) {
		pages.Configure(cfg)
		outbox.Configure(cfg.Notifications, cfg.ConsoleURL())
	}
	configure(cfg)
	s.onReload(configure)
	pages.Route(s.api.Public)

	background, stop := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() { tally.Follow(background, s.Gateway.Store(), outbox, s.Log) })
	workers.Go(func() { outbox.Run(background) })
	s.onClose(func(context.Context) error {
		stop()
		workers.Wait()
		return nil
	})
	return nil
}
