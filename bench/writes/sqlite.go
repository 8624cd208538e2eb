package writes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/store"
)

// History describes a store with many earlier actions, all inside the limits' windows.
type History struct {
	Actions        int     `json:"earlier_actions"`
	PerSecond      float64 `json:"per_second"`
	BytesPerAction int64   `json:"bytes_per_action"`
	VerifySeconds  float64 `json:"verify_seconds"`
	VerifyMiB      float64 `json:"verify_mib"`
}

// sqlite takes the three ratios. Their sides run in turn, round by round, so
// that a change in the machine meets each alike.
func (b *bench) sqlite(ctx context.Context) error {
	small, errSmall := b.newGateway(ctx, "")
	large, errLarge := b.newGateway(ctx, "")
	self, errSelf := os.Executable()
	least, errFloor := newFloor(ctx, b.dir)
	if err := errors.Join(errSmall, errLarge, errSelf, errFloor); err != nil {
		return err
	}
	defer least.db.Close()
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), proxyVariable+"="+b.shopURL)
	plain, err := b.start(ctx, cmd)
	if err != nil {
		return err
	}
	proxy := target{[]string{plain.URL}, small.signer}

	b.IdleMiB = residentMiB(large.replicas[0].Process.Pid)
	peak := watchMemory(large.replicas[0].Process.Pid)
	b.Small.Actions, b.Large.Actions = b.History/10, b.History
	if err := errors.Join(b.fill(ctx, large.target, b.Large.Actions), b.fill(ctx, small.target, b.Small.Actions), b.fill(ctx, proxy, 2000)); err != nil {
		return err
	}
	var ours, grown, theirs, oursAlone, theirsAlone, floor sample
	n := b.Small.Actions / 10
	for range rounds {
		err := errors.Join(
			b.round(ctx, small.target, clients, n, b.spread, &ours), b.round(ctx, large.target, clients, n, b.spread, &grown),
			b.round(ctx, proxy, clients, 3*n, b.spread, &theirs),
			b.round(ctx, small.target, 1, n/10, b.spread, &oursAlone), b.round(ctx, proxy, 1, n/10, b.spread, &theirsAlone),
			least.round(n/10, &floor))
		if err != nil {
			return err
		}
	}
	b.LoadedMiB = peak()
	b.Ours, b.Proxy, b.Floor = speedOf(&ours, &oursAlone), speedOf(&theirs, &theirsAlone), measure.Summarize(floor.latencies)
	b.Small.PerSecond, b.Large.PerSecond = b.Ours.PerSecond, speedOf(&grown, nil).PerSecond
	b.ThroughputRatio = measure.Round(ours.perSecond() / theirs.perSecond())
	b.LatencyOverFloor = measure.Round((b.Ours.Alone.Median - b.Proxy.Alone.Median) / b.Floor.Median)
	b.GrowthRatio = measure.Round(ours.perSecond() / grown.perSecond())
	return errors.Join(
		b.inspect(ctx, small, &b.Small, len(ours.latencies)+len(oursAlone.latencies)),
		b.inspect(ctx, large, &b.Large, len(grown.latencies)))
}

// fill makes real writes, in rounds short enough for their proofs to stay fresh.
func (b *bench) fill(ctx context.Context, t target, n int) (err error) {
	for ; n > 0 && err == nil; n -= 5000 {
		err = b.round(ctx, t, clients, min(n, 5000), b.spread, new(sample))
	}
	return err
}

// inspect stops a gateway, weighs its store and runs `proviso audit verify` on it.
func (b *bench) inspect(ctx context.Context, g *gateway, h *History, timed int) error {
	g.stop()
	file, err := os.Stat(store.FileIn(filepath.Join(g.site.Dir, "data")))
	if err != nil {
		return err
	}
	h.BytesPerAction = file.Size() / int64(h.Actions+timed)
	verify, start := exec.CommandContext(ctx, b.binary, "audit", "verify", "--config", g.site.Config()), time.Now()
	verify.Stderr = os.Stderr
	if err := verify.Start(); err != nil {
		return err
	}
	peak := watchMemory(verify.Process.Pid)
	err = verify.Wait()
	h.VerifySeconds, h.VerifyMiB = measure.Round(time.Since(start).Seconds()), peak()
	if err != nil {
		return fmt.Errorf("audit verify: %w", err)
	}
	return nil
}

// residentMiB is 0 where it cannot be read.
func residentMiB(pid int) float64 {
	kib, _ := measure.ResidentKiB(pid)
	return measure.Round(float64(kib) / 1024)
}

// watchMemory samples a process until the function returned is called, which gives the peak.
func watchMemory(pid int) func() float64 {
	result := make(chan float64)
	go func() {
		for peak := 0.0; ; {
			peak = max(peak, residentMiB(pid))
			select {
			case result <- peak:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}
