package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/sandbox"
)

// A sandboxReport says what this machine does for scripts, as found by starting a worker.
type sandboxReport struct {
	// Scripts is "confined", "unconfined" or "refused".
	Scripts     string   `json:"scripts"`
	Protections []string `json:"protections"`
	Cause       string   `json:"cause,omitempty"`
	// Python is there if sandbox.python is set.
	Python *sandboxReport `json:"python,omitempty"`
}

// checkSandbox finds no fault in the configuration: a gateway that runs no
// scripts does all the rest.
func checkSandbox(cfg config.Sandbox) sandboxReport {
	report := checkWorker(cfg)
	if cfg.Python != nil {
		report.Python = checkPython(cfg)
	}
	return report
}

// checkPython does what the gateway does when it starts.
func checkPython(cfg config.Sandbox) *sandboxReport {
	options := runs.PythonOptions(cfg)
	options.Spares = 0
	pool, protections, err := sandbox.OpenPython(context.Background(), options)
	if err != nil {
		return &sandboxReport{Scripts: "refused", Cause: err.Error()}
	}
	pool.Close()
	return &sandboxReport{Scripts: "confined", Protections: protections}
}

func checkWorker(cfg config.Sandbox) sandboxReport {
	options := runs.SandboxOptions(cfg)
	options.Unconfined = false
	protections, err := sandbox.Protections(options)
	if err == nil {
		return sandboxReport{Scripts: "confined", Protections: protections}
	}
	if !errors.Is(err, sandbox.ErrUnconfined) {
		return sandboxReport{Scripts: "refused", Cause: err.Error()}
	}
	if options.Unconfined = cfg.Unconfined; options.Unconfined {
		if protections, again := sandbox.Protections(options); again == nil {
			return sandboxReport{Scripts: "unconfined", Protections: protections, Cause: err.Error()}
		}
	}
	return sandboxReport{Scripts: "refused", Cause: err.Error() + "; sandbox.unconfined would run them all the same"}
}

func (r sandboxReport) String() string {
	text := "scripts are " + r.Scripts
	if len(r.Protections) > 0 {
		text += ", with " + strings.Join(r.Protections, ", ")
	}
	return strings.TrimSuffix(text+": "+r.Cause, ": ")
}
