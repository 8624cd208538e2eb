//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/proviso/proviso/bench/rig"
	"github.com/proviso/proviso/internal/loopback"
	"github.com/proviso/proviso/internal/server"
	"github.com/proviso/proviso/internal/store"
)

// replicaVariable names a configuration, and makes this program a gateway.
const replicaVariable = "PROVISO_BENCH_REPLICA"

// ServeIfReplica never returns in a process that was started as a gateway. It
// is the real one, and takes two orders on its standard input: "lose N" makes
// the next N commits report failure, and "skew N" sets its clock N seconds off.
func ServeIfReplica() {
	config := os.Getenv(replicaVariable)
	if config == "" {
		return
	}
	var lose, skew atomic.Int64
	go func() {
		for {
			var order string
			var n int64
			if _, err := fmt.Scanln(&order, &n); err != nil {
				os.Exit(1) // the run has ended
			}
			map[string]*atomic.Int64{"lose": &lose, "skew": &skew}[order].Store(n)
		}
	}()
	err := server.Run(context.Background(), server.Options{Config: config, Stderr: os.Stderr, Faults: store.Faults{
		Clock: func() time.Time { return time.Now().Add(time.Duration(skew.Load()) * time.Second) },
		AfterCommit: func() error {
			if lose.Add(-1) >= 0 {
				return errors.New("the reply to the commit was lost")
			}
			return nil
		},
	}})
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// A replica is one gateway, at one address, through all its restarts.
type replica struct {
	site    *rig.Site
	address string

	sync.Mutex // held for the length of a fault
	process    *rig.Process
	orders     io.Writer
}

func newReplica(ctx context.Context, site *rig.Site) (*replica, error) {
	address, err := loopback.FreeAddress()
	if err != nil {
		return nil, err
	}
	r := &replica{site: site, address: address}
	return r, r.start(ctx)
}

// start tries for a while, as a supervisor would: the database may be down.
func (r *replica) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(r.site.Dir, r.address+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		cmd := exec.Command(self)
		cmd.Env, cmd.Stderr = append(os.Environ(), replicaVariable+"="+r.site.Config()), log
		if r.orders, err = cmd.StdinPipe(); err != nil {
			return err
		}
		process, err := rig.Start(ctx, cmd, r.address)
		if err == nil {
			r.process = process
		}
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (r *replica) order(order string, n int) error {
	_, err := fmt.Fprintln(r.orders, order, n)
	return err
}

func (r *replica) freeze(d time.Duration) error {
	if err := r.process.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(d)
	return r.process.Process.Signal(syscall.SIGCONT)
}
