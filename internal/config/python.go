package config

import (
	"cmp"
	"path"
	"regexp"
	"time"
)

// Python says how scripts in Python are run, under gVisor.
type Python struct {
	Imports     []string     `json:"imports" doc:"Modules to load before a script arrives, such as pandas. Without root, they are copied from the machine."`
	Root        string       `json:"root" path:"true" doc:"A prepared root file system, all of which scripts can read. Default: a copy of the machine's Python and the imports."`
	Interpreter string       `json:"interpreter" doc:"Python 3.10 or later, inside root if there is one. Default: /usr/bin/python3."`
	Runsc       string       `json:"runsc" doc:"gVisor's program: an absolute path, or a name on PATH. Default: runsc."`
	Workers     int          `json:"workers" doc:"The most sandboxes, spares included. Each takes one run. Default: 8."`
	Spares      *int         `json:"spares" doc:"How many sandboxes to keep started, up to half of workers. Default: 2."`
	Limits      PythonLimits `json:"limits" doc:"What one run may use. The other limits are those of sandbox.limits."`
}

// PythonLimits bound one run in Python.
type PythonLimits struct {
	CPU       time.Duration `json:"cpu" doc:"Processor time. Default: 10s."`
	Memory    Bytes         `json:"memory" doc:"Memory, with the imports and /tmp. Default: 512MiB."`
	Processes int           `json:"processes" doc:"Processes and threads. Default: 32."`
	Tmp       Bytes         `json:"tmp" doc:"The size of /tmp. Default: 64MiB."`
}

// WithDefaults returns p with every setting that is left out filled in.
func (p Python) WithDefaults() Python {
	l := p.Limits
	p.Limits = PythonLimits{CPU: cmp.Or(l.CPU, 10*time.Second), Memory: cmp.Or(l.Memory, 512<<20),
		Processes: cmp.Or(l.Processes, 32), Tmp: cmp.Or(l.Tmp, 64<<20)}
	p.Interpreter, p.Runsc = cmp.Or(p.Interpreter, "/usr/bin/python3"), cmp.Or(p.Runsc, "runsc")
	p.Workers, p.Spares = cmp.Or(p.Workers, 8), cmp.Or(p.Spares, new(2))
	return p
}

var moduleName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

func (p *Python) check(at Place) {
	*p = p.WithDefaults()
	l, limits := p.Limits, at.Key("limits")
	expect([]expectation{
		{at.Key("interpreter"), path.IsAbs(p.Interpreter), "an absolute path"},
		{at.Key("workers"), p.Workers >= 1 && p.Workers <= 1024, "from 1 to 1024"},
		{at.Key("spares"), *p.Spares >= 0, "0 or more"},
		{limits.Key("cpu"), l.CPU >= 100*time.Millisecond, "at least 100ms"},
		{limits.Key("memory"), l.Memory >= 64<<20 && l.Memory <= 64<<30, "from 64MiB to 64GiB"},
		{limits.Key("processes"), l.Processes >= 1 && l.Processes <= 1024, "from 1 to 1024"},
		{limits.Key("tmp"), l.Tmp >= 1<<20 && l.Tmp <= l.Memory, "from 1MiB to the memory limit"},
	})
	for _, name := range p.Imports {
		if !moduleName.MatchString(name) {
			at.Key("imports").Errorf("%q is not a module's name; write it as in an import statement", name)
		}
	}
}
