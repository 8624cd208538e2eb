package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/backtest"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/printable"
)

func backtestCommand(a *app) *cobra.Command {
	var from, since string
	var exitCode bool
	cmd := &cobra.Command{
		Use: "backtest [CANDIDATE]", Short: "Run history through a policy, and list the decisions that would change", Args: takes(0, 1),
		Long: "Run the log's requests through the configuration CANDIDATE, or through the present one as it now stands.",
		RunE: func(cmd *cobra.Command, args []string) error {
			candidate, err := loadSubject(append(args, a.configPath)[0])
			if err != nil {
				return err
			}
			var opts backtest.Options
			if opts.Since, err = parseSince(since); err != nil {
				return err
			}
			if from == "" {
				return a.withHistory(0, func(ctx context.Context, l local, _ []string) error {
					opts.Log, opts.Size, opts.Policy = l.store.Log(ctx, 0, true), l.store.LogSize(), l.store.Policy
					return a.backtest(ctx, candidate.Policy, opts, exitCode)
				})(cmd, nil)
			}
			history, err := a.openCopy(cmd.Context(), from, 0)
			if err != nil {
				return err
			}
			opts.Log, opts.Policy = history.Log(cmd.Context()), history.Policy
			return a.backtest(cmd.Context(), candidate.Policy, opts, exitCode)
		},
	}
	cmd.Flags().StringVar(&from, "export", "", "take history from this `export`, made with --payloads, in place of the database")
	cmd.Flags().StringVar(&since, "since", "", "report only on requests since this `time`: an age such as 30d, or a date")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "fail if a decision would change or cannot be made")
	return cmd
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	} else if age, err := config.ParseDuration(text); err == nil {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("--since takes an age such as 30d, a date such as 2026-01-31, or a time such as 2026-01-31T12:00:00Z")
}

// backtest prints each change as it is found, so that memory does not grow with them.
func (a *app) backtest(ctx context.Context, candidate *policy.Policy, opts backtest.Options, exitCode bool) error {
	out, meter, separator := bufio.NewWriter(os.Stdout), newMeter(), ""
	defer out.Flush()
	if a.json {
		fmt.Fprint(out, `{"changes": [`)
	}
	opts.Progress, opts.Changed = meter.report, func(c backtest.Change) (err error) {
		if meter.clear(); a.json {
			text, _ := json.Marshal(c) // its text came from JSON
			_, err = fmt.Fprintf(out, "%s\n  %s", separator, printable.Text(string(text)))
		} else {
			line := fmt.Sprintf("%s  %s  %-5s -> %-5s  %s  %s (%s)", when(c.Time), c.Action, c.Was, c.Would, c.Capability, c.Summary, c.Cause)
			_, err = fmt.Fprintln(out, printable.Line(line))
		}
		if separator = ","; err == nil && meter.terminal {
			err = out.Flush()
		}
		return err
	}
	report, err := backtest.Run(ctx, candidate, opts)
	if meter.clear(); err != nil {
		return err
	}
	if a.json {
		text, _ := json.Marshal(report)
		fmt.Fprintf(out, "\n], %s\n", printable.Text(string(text[1:])))
	} else {
		err = printTable(out, func(t *table) { describeBacktest(t, report) })
	}
	if err = errors.Join(err, out.Flush()); err == nil && exitCode && report.Changed+report.Unrecorded > 0 {
		return errors.New("the candidate does not decide as history did")
	}
	return err
}

func describeBacktest(t *table, r *backtest.Report) {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	if len(r.Shifts) > 0 {
		t.row()
		t.row("CAPABILITY", "WAS", "WOULD BE", "REQUESTS", "AMOUNT")
		for _, s := range r.Shifts {
			t.row(s.Capability, string(s.Was), string(s.Would), count(s.Count), count(s.Amount))
		}
		t.row()
	}
	if len(r.Proposals) > 0 {
		t.row("PROPOSED", "AUTO WOULD", "PEOPLE APPROVED", "REJECTED", "UNDECIDED")
		for _, p := range r.Proposals {
			t.row(p.Capability, string(p.Auto), count(p.Approved), count(p.Rejected), count(p.Undecided))
		}
		for _, p := range r.Proposals {
			if len(p.Overruled) > 0 {
				t.row("Auto would have sent what a person rejected: " + strings.Join(p.Overruled, ", "))
			}
		}
		t.row()
	}
	t.row(fmt.Sprintf("%d requests: %d the same, %d changed, %d with facts that were never recorded, %d erased.", r.Requests, r.Same, r.Changed, r.Unrecorded, r.Erased))
}
