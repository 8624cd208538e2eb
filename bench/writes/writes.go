// Package writes measures whole writes through the real binary, at full
// durability, beside a plain proxy and the floor in the same run.
package writes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/bench/rig"
	"github.com/proviso/proviso/internal/loopback"
	"github.com/proviso/proviso/internal/shop"
	"github.com/proviso/proviso/internal/store"
)

const (
	clients = 64
	rounds  = 5 // of each side, in turn
)

// Options size a run.
type Options struct {
	History  int
	Postgres bool
}

// A Report has the three ratios, and the figures around them.
type Report struct {
	ThroughputRatio  float64 `json:"throughput_ratio"`
	LatencyOverFloor float64 `json:"latency_over_floor"`
	GrowthRatio      float64 `json:"growth_ratio"`

	Ours        Speed          `json:"ours"`
	Proxy       Speed          `json:"proxy"`
	Floor       measure.Timing `json:"floor"`
	HotResource Speed          `json:"hot_resource"`
	IdleMiB     float64        `json:"idle_mib"`
	LoadedMiB   float64        `json:"loaded_mib"`
	Small       History        `json:"small_store"`
	Large       History        `json:"large_store"`
	Postgres1   Speed          `json:"postgres_1_replica,omitzero"`
	Postgres3   Speed          `json:"postgres_3_replicas,omitzero"`
	NotMeasured string         `json:"not_measured,omitempty"`
}

// Speed is one side's rate and latency with 64 clients, and its latency with one.
type Speed struct {
	PerSecond float64        `json:"per_second"`
	Loaded    measure.Timing `json:"at_64_clients"`
	Alone     measure.Timing `json:"at_1_client,omitzero"`
}

func speedOf(loaded, alone *sample) Speed {
	s := Speed{PerSecond: float64(int(loaded.perSecond())), Loaded: measure.Summarize(loaded.latencies)}
	if alone != nil {
		s.Alone = measure.Summarize(alone.latencies)
	}
	return s
}

type bench struct {
	loader
	Options
	Report
	dir, binary, shopURL string
	closers              []func()
}

// A gateway is a site with its replicas running.
type gateway struct {
	target
	site     *rig.Site
	replicas []*rig.Process
}

// Run measures. It fails unless every write succeeded and is in the shop's ledger.
func Run(ctx context.Context, opts Options) (_ *Report, err error) {
	b := &bench{Options: opts, loader: loader{shop: shop.New(rig.ShopToken), transport: &http.Transport{MaxIdleConnsPerHost: clients}}}
	if b.dir, err = os.MkdirTemp("", "proviso-writes-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.dir)
	defer func() {
		for _, close := range slices.Backward(b.closers) {
			close()
		}
	}()
	b.binary = filepath.Join(b.dir, "proviso.exe")
	build := exec.CommandContext(ctx, "go", "build", "-o", b.binary, "github.com/proviso/proviso/cmd/proviso")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building proviso: %w\n%s", err, out)
	}
	web := httptest.NewServer(b.shop)
	b.shopURL, b.closers = web.URL, append(b.closers, web.Close)
	for _, part := range []func(context.Context) error{b.sqlite, b.hotResource, b.postgres} {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	return &b.Report, b.checkLedger()
}

func (b *bench) start(ctx context.Context, cmd *exec.Cmd) (*rig.Process, error) {
	address, err := loopback.FreeAddress()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	p, err := rig.Start(ctx, cmd, address)
	if err == nil {
		b.closers = append(b.closers, p.Kill)
	}
	return p, err
}

// newGateway starts the refund example, with its daily limit raised and any other edits.
func (b *bench) newGateway(ctx context.Context, database string, edits ...string) (*gateway, error) {
	config, err := rig.Example(append([]string{"max: 500000", "max: 500000000000", "\nupstreams:", "\nlogging: {level: warn}\nupstreams:"}, edits...)...)
	if err != nil {
		return nil, err
	}
	g := new(gateway)
	if g.site, err = rig.NewSite(ctx, b.dir, config, b.shopURL, database); err != nil {
		return nil, err
	}
	defer g.site.Store.Close()
	alice, errToken := g.site.Token(ctx, store.UserToken, "alice")
	creds, _, errKey := g.site.Agent(ctx, alice)
	g.signer, err = proviso.NewClient("http://127.0.0.1", creds)
	return g, errors.Join(errToken, errKey, err, b.addReplica(ctx, g))
}

func (b *bench) addReplica(ctx context.Context, g *gateway) error {
	p, err := b.start(ctx, exec.Command(b.binary, "serve", "--config", g.site.Config()))
	if err == nil {
		g.replicas, g.urls = append(g.replicas, p), append(g.urls, p.URL)
	}
	return err
}

func (g *gateway) stop() {
	for _, p := range g.replicas {
		_ = p.Process.Signal(os.Interrupt)
		<-p.Exited
	}
}

// hotResource refunds one order many times, so every write waits for the one before.
func (b *bench) hotResource(ctx context.Context) error {
	g, err := b.newGateway(ctx, "", "max: 4999", "max: 500000000000")
	if err != nil {
		return err
	}
	defer g.stop()
	b.shop.Put(shop.Order{ID: "hot", Customer: "alice", Status: "delivered", Paid: 1 << 40})
	var s sample
	if err := b.round(ctx, g.target, clients, 2000, func(i int) refundInput { return refundInput{"hot", i + 1, "again"} }, &s); err != nil {
		return err
	}
	b.HotResource = speedOf(&s, nil)
	return nil
}

func (b *bench) postgres(ctx context.Context) error {
	if !b.Postgres {
		return nil
	}
	server, err := rig.StartPostgres(ctx)
	if errors.Is(err, rig.ErrNoPostgres) {
		b.NotMeasured = "PostgreSQL: " + err.Error()
		return nil
	} else if err != nil {
		return err
	}
	defer server.Close()
	g, err := b.newGateway(ctx, server.URL("postgres"))
	if err != nil {
		return err
	}
	defer g.stop()
	speed := func(into *Speed) error {
		var loaded, alone sample
		err := errors.Join(b.round(ctx, g.target, clients, 1000, b.spread, new(sample)),
			b.round(ctx, g.target, clients, 4000, b.spread, &loaded), b.round(ctx, g.target, 1, 500, b.spread, &alone))
		if err == nil {
			*into = speedOf(&loaded, &alone)
		}
		return err
	}
	return errors.Join(speed(&b.Postgres1), b.addReplica(ctx, g), b.addReplica(ctx, g), speed(&b.Postgres3))
}
