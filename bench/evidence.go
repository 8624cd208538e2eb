package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/cli"
	"github.com/proviso/proviso/internal/keys"
)

// asCommand in its environment makes this program be the proviso command, and
// then print its own status. A child's rusage would start from the parent's peak.
const asCommand = "PROVISO_BENCH_COMMAND"

func init() {
	if os.Getenv(asCommand) != "" {
		code := cli.Main(os.Args[1:])
		status, _ := os.ReadFile("/proc/self/status")
		_, _ = os.Stderr.Write(status)
		os.Exit(code)
	}
	register("evidence", "verify, export and backtest as the log grows", func(flags *flag.FlagSet) runFunc {
		small := flags.Int64("small", 50_000, "entries in the first log")
		large := flags.Int64("large", 500_000, "entries in the second")
		return func(ctx context.Context) (any, error) { return benchEvidence(ctx, *small, *large) }
	})
}

type commandCost struct {
	Seconds float64 `json:"seconds"`
	// PerEntry is CPU time, which other work on the machine disturbs less.
	PerEntry float64 `json:"cpu_us_per_entry"`
	PeakMiB  float64 `json:"peak_mib"`
}

type commandGrowth struct {
	Small commandCost `json:"small"`
	Large commandCost `json:"large"`
	// Both are 1 for linear time and flat memory.
	TimeRatio   float64 `json:"cpu_per_entry_ratio"`
	MemoryRatio float64 `json:"memory_ratio"`
}

func benchEvidence(ctx context.Context, small, large int64) (any, error) {
	if small < 1000 || large <= small {
		return nil, fmt.Errorf("--small must be at least 1000, and --large more than that")
	}
	dir, err := os.MkdirTemp("", "proviso-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	h, err := startHistory(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer h.store.Close()
	costs := map[string][]commandCost{}
	for _, size := range []int64{small, large} {
		if err := h.grow(ctx, size); err != nil {
			return nil, err
		}
		archive, entries := fmt.Sprint("archive-", size), h.store.LogSize()
		for _, c := range []struct {
			name, want string
			args       []string
		}{
			{"verify", fmt.Sprint(entries, " entries"), []string{"audit", "verify"}},
			{"export", fmt.Sprint(entries, " entries"), []string{"audit", "export", archive}},
			{"verify_export", fmt.Sprint(entries, " entries"), []string{"audit", "verify", "--export", archive, "--public-key", keys.GatewayFile("data")}},
			{"backtest", fmt.Sprintf("%d the same, %d changed", h.refunds-h.large, h.large), []string{"backtest", "candidate.yaml"}},
		} {
			cost, err := costOf(ctx, dir, entries, c.want, c.args)
			if err != nil {
				return nil, err
			}
			costs[c.name] = append(costs[c.name], cost)
		}
	}
	report := map[string]any{"entries": map[string]int64{"small": small, "large": large}}
	for name, c := range costs {
		report[name] = commandGrowth{c[0], c[1], measure.Round(c[1].PerEntry / c[0].PerEntry), measure.Round(c[1].PeakMiB / c[0].PeakMiB)}
	}
	return report, nil
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// costOf runs a command in a process of its own. Its output must hold want.
func costOf(ctx context.Context, dir string, entries int64, want string, args []string) (commandCost, error) {
	self, err := os.Executable()
	if err != nil {
		return commandCost{}, err
	}
	cmd := exec.CommandContext(ctx, self, slices.Concat(args, []string{"--config", filepath.Join(dir, "proviso.yaml")})...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), asCommand+"=1")
	start := time.Now()
	out, err := cmd.CombinedOutput()
	seconds, peak := time.Since(start).Seconds(), peakMemory.FindSubmatch(out)
	if err != nil || peak == nil || !bytes.Contains(out, []byte(want)) {
		return commandCost{}, fmt.Errorf("proviso %s (which needs Linux here) did not say %q:\n%s", strings.Join(args, " "), want, out[max(0, len(out)-3000):])
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	kib, err := strconv.ParseFloat(string(peak[1]), 64)
	return commandCost{measure.Round(seconds), measure.Round(cpu.Seconds() * 1e6 / float64(entries)), measure.Round(kib / 1024)}, err
}
