// Package measure holds what the benchmarks share: statistics, resident
// memory, and peers installed outside the source tree.
package measure

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Timing summarises a set of durations, in milliseconds.
type Timing struct {
	Median float64 `json:"median_ms"`
	P99    float64 `json:"p99_ms"`
}

// Summarize returns the median and 99th percentile of samples, which must not be empty.
func Summarize(samples []time.Duration) Timing {
	sorted := slices.Sorted(slices.Values(samples))
	at := func(q float64) float64 {
		rank := int(math.Ceil(q*float64(len(sorted)))) - 1
		return Round(sorted[rank].Seconds() * 1000)
	}
	return Timing{Median: at(0.5), P99: at(0.99)}
}

// Round keeps three decimals, which is more than any of these figures can claim.
func Round(x float64) float64 { return math.Round(x*1000) / 1000 }

// ResidentKiB returns the resident memory of a process. It needs Linux.
func ResidentKiB(pid int) (int, error) { return memoryKiB(pid, "Rss:") }

// ProportionalKiB is ResidentKiB with each shared page divided among the
// processes that map it, so it can be summed over processes of one binary.
func ProportionalKiB(pid int) (int, error) { return memoryKiB(pid, "Pss:") }

func memoryKiB(pid int, field string) (int, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return 0, err
	}
	words := strings.Fields(string(data))
	i := slices.Index(words, field)
	if i < 0 {
		return 0, fmt.Errorf("process %d reports no %s", pid, field)
	}
	return strconv.Atoi(words[i+1])
}

// InstallNPM installs one version of an npm package into the user's cache
// folder, unless it is there already, and returns the package's folder.
func InstallNPM(ctx context.Context, name, version string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "proviso-bench", strings.ReplaceAll(name, "/", "-")+"-"+version)
	dir, done := filepath.Join(prefix, "node_modules", name), filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	npm := exec.CommandContext(ctx, "npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", name+"@"+version)
	if out, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm install %s@%s: %w\n%s", name, version, err, out)
	}
	return dir, os.WriteFile(done, nil, 0o644)
}
