package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/importer"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/schema"
)

func init() {
	register("import", "import GitHub's spec, load it, call it and search it", func(fs *flag.FlagSet) runFunc {
		out := fs.String("out", "", "keep the imported file and its declarations in this `folder`")
		return func(ctx context.Context) (any, error) { return benchImport(ctx, *out) }
	})
}

const (
	githubSpecVersion = "24.0.0"
	importRounds      = 3
)

type importReport struct {
	Imported int `json:"imported"`
	Skipped  int `json:"skipped"`
	// ImportMS covers reading the spec, converting it and writing the file.
	ImportMS       float64 `json:"import_ms"`
	LibraryParseMS float64 `json:"kin_openapi_parse_ms"`
	Ratio          float64 `json:"import_to_library_parse"`
	JSONParseMS    float64 `json:"plain_json_parse_ms"`
	// MemoryMiB is all that the runtime took from the system for one import.
	MemoryMiB int          `json:"memory_mib"`
	Loading   []loadTiming `json:"loading"`
	Call      callCost     `json:"call"`
	Search    searchScore  `json:"search"`
}

type loadTiming struct {
	Capabilities int     `json:"capabilities"`
	MS           float64 `json:"ms"`
	EachMS       float64 `json:"ms_each"`
}

func benchImport(ctx context.Context, out string) (*importReport, error) {
	folder, err := measure.InstallNPM(ctx, "@octokit/openapi", githubSpecVersion)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "proviso-import-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := &importReport{}
	spec, err := r.timeImport(ctx, filepath.Join(folder, "generated", "api.github.com.json"), filepath.Join(scratch, "github.yaml"))
	if err != nil {
		return nil, err
	}
	if err := r.timeLoading(spec); err != nil {
		return nil, err
	}
	if r.Call, err = timeCalls(ctx, spec, scratch); err != nil {
		return nil, err
	}
	r.Search, err = scoreSearch(spec, out)
	return r, err
}

// medians runs the jobs in turn, several times, and gives each one's median in ms.
func medians(jobs ...func() error) ([]float64, error) {
	samples := make([][]time.Duration, len(jobs))
	for range importRounds {
		for i, job := range jobs {
			runtime.GC()
			start := time.Now()
			if err := job(); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], time.Since(start))
		}
	}
	ms := make([]float64, len(jobs))
	for i := range jobs {
		ms[i] = measure.Summarize(samples[i]).Median
	}
	return ms, nil
}

func (r *importReport) timeImport(ctx context.Context, path, out string) (spec *importer.Spec, err error) {
	run := func() (err error) {
		if spec, err = importer.OpenAPI(ctx, path, importer.OpenAPIOptions{Upstream: "github"}); err != nil {
			return err
		}
		if _, err = spec.Save(out, false); err != nil {
			return err
		}
		return os.Remove(out)
	}
	if err := run(); err != nil {
		return nil, err
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	r.Imported, r.Skipped, r.MemoryMiB = len(spec.Capabilities), len(spec.Skipped), int(memory.Sys>>20)
	ms, err := medians(run, func() error {
		_, err := openapi3.NewLoader().LoadFromFile(path)
		return err
	}, func() error {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = schema.ParseDocument(data)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.ImportMS, r.LibraryParseMS, r.JSONParseMS, r.Ratio = ms[0], ms[1], ms[2], measure.Round(ms[0]/ms[1])
	return spec, nil
}

// timeLoading takes evenly spaced samples, so that each has the same mix of sizes.
func (r *importReport) timeLoading(spec *importer.Spec) error {
	for _, step := range []int{8, 4, 2, 1} {
		var sample []importer.Capability
		for i := 0; i < len(spec.Capabilities); i += step {
			sample = append(sample, spec.Capabilities[i])
		}
		text, err := githubConfig(sample, "http://127.0.0.1:1")
		if err != nil {
			return err
		}
		ms, err := medians(func() error {
			_, _, err := loadGitHub(text)
			return err
		})
		if err != nil {
			return err
		}
		r.Loading = append(r.Loading, loadTiming{len(sample), ms[0], measure.Round(ms[0] / float64(len(sample)))})
	}
	return nil
}

// githubConfig writes a whole configuration, in which the agent bot may call everything.
func githubConfig(capabilities []importer.Capability, url string) ([]byte, error) {
	outcome, err := (&importer.Import{Upstream: "github", Capabilities: capabilities}).Merge("github.yaml", nil)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "version: 1\nupstreams: {github: {http: {url: %q}}}\nagents: {bot: {can: [github.*]}}\n%s", url, outcome.Text), nil
}

func loadGitHub(text []byte) (*config.Config, *policy.Policy, error) {
	cfg, err := config.Parse("github.yaml", text, config.UseAll)
	if err != nil {
		return nil, nil, err
	}
	p, err := policy.Compile(cfg)
	return cfg, p, err
}
