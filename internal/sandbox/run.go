package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

// callsAtOnce bounds the calls of one run that are with the gateway together.
const callsAtOnce = 8

// A run drives one attempt at a job: it makes the script's calls, and delivers
// their answers and its timers one at a time, in an order that it journals.
type run struct {
	*session
	dispatched int // the calls before this position are made, or need not be
	inFlight   int
	held       bool
	answers    chan answer
}

type answer struct {
	position int
	reply    Reply
	err      error
}

// Run runs a job until it ends or can go no further without a held call. It
// returns once every call that it made has been answered.
//
// An error is no verdict on the script: the attempt was abandoned, and can be
// made again from the journal that was last stored.
func (p *Pool) Run(ctx context.Context, job Job) (Outcome, error) {
	limits := p.options.Limits
	if job.Plan {
		limits = limits.ForPlan()
	}
	if len(job.Source) > limits.Source {
		return Outcome{Error: limits.Exceeded(wire.Source)}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Time-job.Spent, limits.Exceeded(wire.Time))
	defer cancel()
	r := &run{session: &session{pool: p, job: job, limits: limits, journal: slices.Clip(job.Journal)}, answers: make(chan answer, callsAtOnce)}
	err := r.drive(ctx)
	var failure *Error
	errors.As(err, &failure)
	r.close(failure != nil)
	for ; r.inFlight > 0; r.inFlight-- {
		<-r.answers
	}
	outcome := Outcome{Logs: r.logs, Journal: r.journal}
	if r.lost > 0 {
		outcome.Logs = append(outcome.Logs, fmt.Sprintf("… %d more lines left out by the logs limit", r.lost))
	}
	switch {
	case failure != nil:
		outcome.Error = failure
	case err != nil:
		return Outcome{}, err
	case r.held:
		outcome.Held = true
	case r.last.Error != nil:
		outcome.Error = r.last.Error
	case r.last.Result != "":
		outcome.Result = []byte(r.last.Result)
	}
	return outcome, nil
}

// drive returns an *Error if the run was cut short, and nil if the script ended or is held.
func (r *run) drive(ctx context.Context) error {
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	for {
		r.dispatch(ctx)
		// Time stands still for a held run, or a timeout could pass for a person's answer.
		var due <-chan time.Time
		if r.last.Wake != 0 && !r.held {
			due = time.After(time.Until(time.UnixMilli(r.last.Wake)))
		} else if r.inFlight == 0 {
			return r.checkEnded()
		}
		var err error
		var died <-chan struct{}
		if r.worker != nil {
			died = r.worker.dead
		}
		select {
		case a := <-r.answers:
			r.inFlight--
			err = r.receive(ctx, a)
		case <-due:
			err = r.deliver(ctx, Event{Now: max(r.now(), r.last.Wake)})
		case <-died:
			err = r.catchUp(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) checkEnded() error {
	if r.last.Done || r.held {
		return nil
	}
	return &Error{Code: wire.CodeStalled, Message: "The script waits for something that cannot happen."}
}

// dispatch makes the calls that are next in line. Those that a script made
// before it threw are made too, as they would be anywhere else.
func (r *run) dispatch(ctx context.Context) {
	for ; r.dispatched < len(r.calls) && r.inFlight < callsAtOnce; r.dispatched++ {
		made := &r.calls[r.dispatched]
		if made.answered {
			continue
		}
		call := Call{Call: made.Call, Position: r.dispatched + 1, Journal: r.journal[:made.seen:made.seen]}
		made.Input = "" // the hash is all that is needed from here on
		r.inFlight++
		ask := func() {
			reply, err := r.job.Call(ctx, call)
			r.answers <- answer{call.Position, reply, err}
		}
		if r.inFlight == 1 && call.Position == len(r.calls) && r.last.Wake == 0 {
			ask() // nothing else can happen meanwhile, and waking a thread takes longer than many calls
		} else {
			go ask()
		}
	}
}

func (r *run) receive(ctx context.Context, a answer) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case a.err != nil:
		return a.err
	case a.reply.Held:
		r.held = true
		return nil
	case r.last.Done:
		return nil
	}
	event := Event{Call: a.position, Hash: r.calls[a.position-1].hash, Now: r.now(), Value: string(a.reply.Result), Placeholder: a.reply.Placeholder}
	if a.reply.Throw != nil {
		fields, err := json.Marshal(a.reply.Throw, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		event.Throw, event.Value = true, string(fields)
	} else if len(a.reply.Result) == 0 {
		event.Value = "null"
	}
	return r.deliver(ctx, event)
}

// now reads the clock for the next event. It never goes back, even if the run
// has moved to a machine whose clock is behind.
func (r *run) now() int64 {
	last := r.job.Started.UnixMilli()
	if len(r.journal) > 0 {
		last = r.journal[len(r.journal)-1].Now
	}
	return max(last, time.Now().UnixMilli())
}
