package server

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// Run serves until ctx ends, reloading on SIGHUP, and then shuts down.
func Run(ctx context.Context, opts Options) error {
	// The live heap is a few megabytes, so under load the collector would run
	// many times a second. Pages that are never touched cost no memory. It comes
	// in pieces, because a piece that overlaps used memory is cleared whole.
	var ballast [24][]byte
	for i := range ballast {
		ballast[i] = make([]byte, 1<<20)
	}
	defer runtime.KeepAlive(&ballast)

	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)
	s, err := Start(ctx, opts)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangup:
			_ = s.Reload(ctx) // it logs its own error
		case err := <-s.failed:
			return errors.Join(err, s.Shutdown(context.WithoutCancel(ctx)))
		case <-ctx.Done():
			return s.Shutdown(context.WithoutCancel(ctx))
		}
	}
}
