package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/proviso/proviso/internal/sandbox/confine"
)

// status returns one field of a process's status file, or "" if it is gone.
func status(path, field string) string {
	data, _ := os.ReadFile(path + "/status")
	words := strings.Fields(string(data))
	if i := slices.Index(words, field+":"); i >= 0 {
		return words[i+1]
	}
	return ""
}

func proc(pid int) string { return fmt.Sprint("/proc/", pid) }

func TestEveryThreadIsConfinedAndHoldsNoSecret(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "secret")
	pool := newPool(t, func(o *Options) { o.Unconfined = false })
	mustRun(t, pool, job("1"))
	worker := proc(pool.Stats().PIDs[0])
	threads, _ := filepath.Glob(worker + "/task/*")
	for _, thread := range threads {
		if status(thread, "Seccomp") != "2" || status(thread, "NoNewPrivs") != "1" {
			t.Errorf("%s is not confined", thread)
		}
	}
	if environment, err := os.ReadFile(worker + "/environ"); err != nil || len(environment) > 0 || len(threads) == 0 {
		t.Errorf("environment %q, %v, %d threads", environment, err, len(threads))
	}
}

func TestABusyWorkerDiesWithItsGateway(t *testing.T) {
	gateway := exec.Command(os.Args[0])
	gateway.Env = append(os.Environ(), gatewayVariable+"=1")
	out, _ := gateway.StdoutPipe()
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = gateway.Wait() }()
	var worker int
	if _, err := fmt.Fscan(out, &worker); err != nil {
		t.Fatal(err)
	}
	idle := confine.CPUTime(worker)
	eventually(t, "the worker is busy", func() bool { return confine.CPUTime(worker) > idle+20*time.Millisecond })
	if err := gateway.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the worker is dead", func() bool { state := status(proc(worker), "State"); return state == "" || state == "Z" })
}

func TestTenThousandRunsLeakNothing(t *testing.T) {
	runs := 10_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		runs = 600 // the detector slows the engine some twenty times; CI also runs this without it
	}
	shared().Stats() // so that its goroutine is not taken for a leak
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	descriptors := func() int { open, _ := os.ReadDir("/proc/self/fd"); return len(open) }
	before := descriptors()
	pool := newPool(t, func(o *Options) { o.Spares = 1 })
	sources := []string{"await api.a({n: 1})", "await api.held()", "throw new Error('x')", "const a = {}; a.a = a; console.log(1)"}
	var workers []int
	measure := func(n int) (workerKiB int, heap uint64) {
		for i := range n {
			mustRun(t, pool, job(sources[i%len(sources)]))
			if i%(runs/3) == 0 { // a worker that is retired
				mustRun(t, pool, ownedBy("greedy", "new Uint8Array(1e9)"))
				workers = append(workers, pool.Stats().PIDs...)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		workerKiB, _ = strconv.Atoi(status(proc(pool.Stats().PIDs[0]), "RssAnon"))
		return workerKiB, stats.HeapAlloc
	}
	workerBefore, heapBefore := measure(runs / 5)
	workerAfter, heapAfter := measure(runs * 4 / 5)
	// An engine that was never freed would be 150 KiB a run.
	if workerBefore == 0 || workerAfter > workerBefore*5/4+2<<10 || heapAfter > heapBefore+256<<10 {
		t.Errorf("the worker went from %d to %d KiB, and the gateway's heap from %d to %d", workerBefore, workerAfter, heapBefore, heapAfter)
	}
	if pool.Close(); descriptors() > before {
		t.Errorf("%d descriptors were open, now %d", before, descriptors())
	}
	for _, pid := range workers {
		if status(proc(pid), "PPid") == strconv.Itoa(os.Getpid()) {
			t.Errorf("worker %d is left", pid)
		}
	}
}
