package e2e

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proviso/proviso"
)

func TestAFullDiskLosesNothingAndAllowsNothing(t *testing.T) {
	bed := newBed(t)
	agent, ctx := bed.Agent("support-bot", "alice"), t.Context()
	gw := bed.Spawn()
	room := func(bytes uint64) {
		if err := unix.Prlimit(gw.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Error(err)
		}
	}
	bed.InterceptWrites(func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		room(0) // between the decision and the outcome
		shop.ServeHTTP(w, r)
	})
	paid := bed.Want(proviso.Sending)(agent.Submit(ctx, refund("A1", 100)))
	bed.Intercept(nil)
	bed.WantProblem(503, "unavailable")(agent.Submit(ctx, refund("A2", 200)))
	bed.WantPaid(100)

	room(unix.RLIM_INFINITY)
	bed.Want(proviso.Succeeded)(agent.Wait(ctx, paid.ID))
	bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A2", 200)))
	bed.WantPaid(100, 200)
}
