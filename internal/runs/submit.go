package runs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/schema"
	"github.com/proviso/proviso/internal/store"
)

const (
	// submitWait is how long a request waits for its run to end or be pending.
	submitWait = 30 * time.Second
	// maxPending is how many pending runs one agent may have. Its pending
	// actions are capped too, but any number of runs can wait for the same one.
	maxPending = 1000
	maxCan     = 1000
)

var errBusy = problem.New(http.StatusTooManyRequests, "sandbox_busy", "Too many scripts are running, so this one was not started. Try again shortly.")

// origin is the payload of a run's first entry: all that an attempt starts from.
type origin struct {
	Caller *identity.Caller `json:"caller"`
	// Proof and Request are the agent's signature and the body that it covers.
	Proof    string   `json:"proof,omitempty"`
	Request  string   `json:"request,omitempty"`
	Language string   `json:"language"`
	Code     string   `json:"code"`
	Can      []string `json:"can,omitzero"`
	Seed     [32]byte `json:"seed"`
	Plan     bool     `json:"plan,omitzero"`
	// Comment is that of the person who asks for an undo, which has no script.
	Comment string `json:"comment,omitempty"`
}

// Submit starts a run, and returns it once it has ended or is pending, or has
// been running for a while. The caller may hang up; the run goes on.
//
// A script that fails is a run. An error means that none was started: it is a
// [*proviso.Problem], or the gateway's own trouble.
func (r *Runner) Submit(ctx context.Context, caller *identity.Caller, req proviso.RunRequest) (*proviso.Run, error) {
	row, replayed, err := r.admit(ctx, caller, req)
	// A request that started nothing spends its proof here, before any answer.
	if err := r.gateway.Refuse(ctx, caller, err); err != nil {
		return nil, err
	}
	if row.Status == proviso.Running {
		if row, err = r.await(ctx, caller, row, submitWait); err != nil {
			return nil, err
		}
	}
	return r.view(ctx, caller, row, replayed)
}

func (r *Runner) admit(ctx context.Context, caller *identity.Caller, req proviso.RunRequest) (row store.Run, replayed bool, err error) {
	if caller.Person != nil {
		return row, false, problem.New(http.StatusForbidden, "forbidden", "Only an agent can run a script. This is a person's token.")
	}
	fresh := newRun(caller, req)
	if row, replayed, err = earlier(ctx, r.store.Reader, fresh); replayed || err != nil {
		return row, replayed, err
	}
	if err := r.check(caller, req); err != nil {
		return row, false, err
	}
	leave, ok := r.seats.take(fresh.Agent)
	if !ok {
		return row, false, errBusy
	}
	from := &origin{Caller: caller.Record(), Language: "typescript", Code: req.Code, Can: req.Can, Plan: req.Plan}
	if req.Language == "python" {
		from.Language = req.Language
	}
	proof, body := caller.Evidence()
	from.Proof, from.Request = proof, string(body)
	_, _ = rand.Read(from.Seed[:])
	if err = r.prepare(ctx, fresh, from.Language); err == nil {
		err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
			row, replayed, err = r.record(ctx, tx, caller, fresh, from)
			return err
		})
	}
	// A crash here leaves the run in the log and leased. Any replica starts it
	// when the lease is over, as it does if the commit was only not confirmed.
	if err == nil || errors.Is(err, store.ErrUncertain) {
		caller.Spent()
	}
	if err != nil || replayed {
		leave()
	} else {
		r.begin(ctx, row, from, leave)
	}
	return row, replayed, err
}

func newRun(caller *identity.Caller, req proviso.RunRequest) store.Run {
	row := store.Run{Agent: caller.Agent.ID, User: caller.UserID(), Status: proviso.Running, Fence: 1}
	if req.IdempotencyKey != "" {
		row.Key = store.Key(row.Agent, row.User, req.IdempotencyKey)
		row.Request = store.Key(append([]string{req.Code, req.Language, strconv.FormatBool(req.Can != nil)}, req.Can...)...)
		if req.Plan {
			row.Request = store.Key("plan", string(row.Request))
		}
	}
	return row
}

// earlier finds the run that already has fresh's idempotency key.
func earlier(ctx context.Context, from store.Reader, fresh store.Run) (row store.Run, found bool, err error) {
	if fresh.Key == nil {
		return row, false, nil
	}
	switch row, err = from.RunByKey(ctx, fresh.Key); {
	case errors.Is(err, store.ErrNotFound):
		return row, false, nil
	case err == nil && row.Request != nil && !bytes.Equal(row.Request, fresh.Request): // nil once erased
		err = problem.New(http.StatusConflict, "idempotency_key_reused",
			"This idempotency key was used for a different script, run %s. Use a new key for a new script.", row.ID)
	}
	return row, err == nil, err
}

func (r *Runner) check(caller *identity.Caller, req proviso.RunRequest) error {
	invalid := func(format string, args ...any) error {
		return problem.New(http.StatusBadRequest, "invalid_request", format, args...)
	}
	switch {
	case !slices.Contains([]string{"", "typescript", "javascript", "python"}, req.Language):
		return invalid(`language must be "typescript", "javascript" or "python", not %s.`, schema.Quote(req.Language))
	case strings.TrimSpace(req.Code) == "":
		return invalid("code is empty. Give the script to run.")
	case len(req.Code) > r.limits.Source:
		return problem.New(http.StatusRequestEntityTooLarge, "too_large", "The script has %d bytes, and the source limit is %d. Send a shorter one.", len(req.Code), r.limits.Source)
	case len(req.IdempotencyKey) > gateway.MaxIdempotencyKey:
		return invalid("idempotency_key may have at most %d bytes.", gateway.MaxIdempotencyKey)
	case len(req.Can) > maxCan:
		return invalid("can may have at most %d entries. Name a family, as in orders.*.", maxCan)
	case req.Can == nil:
		return nil
	}
	names := r.names(caller)
	for _, pattern := range req.Can {
		if !slices.ContainsFunc(names, func(name string) bool { return config.Matches(pattern, name) }) {
			return invalid("can names %s, which matches nothing that you may use.%s", schema.Quote(pattern), didYouMean(pattern, names))
		}
	}
	return nil
}

func didYouMean(name string, names []string) string {
	if nearest := schema.Nearest(name, names); nearest != "" {
		return fmt.Sprintf(" Did you mean %q?", nearest)
	}
	return ""
}

func (r *Runner) prepare(ctx context.Context, row store.Run, language string) error {
	pool, err := r.poolFor(ctx, language)
	if err != nil {
		return err
	}
	switch err := pool.Prepare(ctx, owner(row)); {
	case errors.Is(err, sandbox.ErrBusy):
		return errBusy
	case errors.Is(err, sandbox.ErrUnconfined):
		r.log.Error("a run was refused; `proviso check` says more", "error", err)
		return problem.New(http.StatusNotImplemented, "sandbox_unconfined",
			"This gateway's machine cannot confine scripts, so it runs none. Call the capabilities one by one, or ask its operator.")
	default:
		return err
	}
}

func owner(row store.Run) sandbox.Owner { return sandbox.Owner{Agent: row.Agent, User: row.User} }

// record logs a new run, unless a twin came first. All that can refuse comes before the first change.
func (r *Runner) record(ctx context.Context, tx *store.Tx, caller *identity.Caller, fresh store.Run, from *origin) (store.Run, bool, error) {
	if err := caller.Check(ctx, tx.Reader); err != nil {
		return fresh, false, err
	}
	twin, replayed, err := earlier(ctx, tx.Reader, fresh)
	if err != nil {
		return fresh, false, err
	} else if replayed {
		return twin, true, caller.Spend(tx)
	}
	if pending, err := tx.CountPendingRuns(ctx, fresh.Agent); err != nil {
		return fresh, false, err
	} else if pending >= maxPending {
		return fresh, false, problem.New(http.StatusTooManyRequests, "too_many_pending", "This agent has %d runs waiting for people, which is the limit.", maxPending)
	}
	if err := caller.Spend(tx); err != nil {
		return fresh, false, err
	}
	var random [10]byte
	_, _ = rand.Read(random[:])
	fresh.ID = fmt.Sprintf("run_%012x%x", tx.Now.UnixMilli(), random)
	fresh.Seq, fresh.Latest, fresh.Created, fresh.Lease = tx.NextIndex(), tx.NextIndex(), tx.Now, tx.Now.Add(lease)
	entry := entryFor(fresh, audit.RunStart)
	entry.Credential = caller.Credential()
	if _, err := audit.Append(tx, entry, from); err != nil {
		return fresh, false, err
	}
	return fresh, false, tx.AddRun(fresh)
}

func entryFor(row store.Run, kind audit.Type) audit.Entry {
	return audit.Entry{Type: kind, Run: row.ID, Status: row.Status, Agent: row.Agent, User: row.User}
}
