package cli

import (
	"context"
	"fmt"

	"github.com/proviso/proviso/internal/rehearsal"
)

// drill is `proviso check --drill`.
func (a *app) drill(ctx context.Context) error {
	subject, err := loadSubject(a.configPath)
	if err != nil {
		return err
	}
	cases, err := a.loadCases(subject, nil)
	if err != nil {
		return err
	}
	trials, err := subject.Drill(ctx, cases)
	if err != nil {
		return err
	}
	count := map[string]int{}
	for _, trial := range trials {
		count[trial.Result]++
	}
	err = a.show(map[string]any{"trials": trials}, func(t *table) {
		for _, trial := range trials {
			t.row(trial.Result, trial.On, trial.What, trial.Detail)
		}
		t.row()
		t.row(fmt.Sprintf("%d stopped, %d not stopped, %d not tried. Nothing was sent.", count[rehearsal.Stopped], count[rehearsal.NotStopped], count[rehearsal.NotTried]))
	})
	if n := count[rehearsal.NotStopped]; err == nil && n > 0 {
		return fmt.Errorf("%d of the trials were not stopped", n)
	}
	return err
}
