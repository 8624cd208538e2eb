package gateway

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/store"
)

// metrics are labelled by the operator's own names alone, never by a user, a
// resource or anything else that a caller chooses.
type metrics struct {
	decisions, actions, badCredentials *prometheus.CounterVec
	limitUse, upstreamSeconds          *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer, s *store.Store) *metrics {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	for _, status := range []proviso.Status{proviso.Pending, proviso.Sending, proviso.Unknown} {
		opts := prometheus.GaugeOpts{Name: "proviso_actions_" + string(status), Help: "Actions that are " + string(status) + " now, across all replicas."}
		factory.NewGaugeFunc(opts, func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			count, err := s.CountOpen(ctx, status)
			if err != nil {
				return math.NaN()
			}
			return float64(count)
		})
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "proviso_log_entries", Help: "Entries in the log."}, func() float64 { return float64(s.LogSize()) })
	return &metrics{
		decisions:      counter("proviso_decisions_total", "Decisions on new requests.", "capability", "effect"),
		actions:        counter("proviso_answers_total", "Requests answered with an action, by its status, or as replayed.", "capability", "status"),
		badCredentials: counter("proviso_bad_credentials_total", "Requests refused with 401.", "code"),
		limitUse: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "proviso_limit_use_ratio", Help: "The share of a limit that each request would leave used.", Buckets: []float64{.25, .5, .75, .9, 1},
		}, []string{"limit"}),
		upstreamSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "proviso_upstream_duration_seconds", Help: "How long calls to upstreams take.",
		}, []string{"upstream"}),
	}
}

func (m *metrics) answered(a *action, replayed bool) {
	if replayed {
		m.actions.WithLabelValues(a.Capability, "replayed").Inc()
		return
	}
	m.actions.WithLabelValues(a.Capability, string(a.Status)).Inc()
	m.decisions.WithLabelValues(a.Capability, string(a.grounds.Decision.Effect)).Inc()
	for _, c := range a.grounds.Decision.Charges {
		m.limitUse.WithLabelValues(c.Limit).Observe(float64(c.Used+c.Amount) / float64(max(c.Max, 1)))
	}
}
