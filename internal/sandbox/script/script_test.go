package script

import (
	"testing"

	"github.com/evanw/esbuild/pkg/api"
)

// The forms themselves are tested by running them, in package sandbox.
func FuzzCompile(f *testing.F) {
	for _, source := range []string{"```ts\n1\n```", "export default async function (a) { return `\n${a}` }",
		"function a() {}\nexport default a;\nx: for (;;) {}", "}); (function () {", "é\u2028export const a = 1; /* b\nc */ a",
		"if (a?.[b] === !await c(/[/]/) || typeof d) for (; e in f;) new g().h ? i++ : j / 2",
		"switch (a) { case b: x = class { #p; static [k]() { return #p in this ?? {if(y) {}} } } }"} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if len(source) > 150 { // esbuild can take exponential time, which a worker's limits deal with
			return
		}
		script, failure := Compile(source)
		if (script == nil) == (failure == nil) {
			t.Fatalf("got %v and %v", script, failure)
		}
		if script != nil && script.Line("script.js:2:3") < 0 || failure != nil && failure.Line < 0 {
			t.Error("a line before the first")
		}
		if script != nil && transform(script.Code, api.SourceMapNone).Errors == nil {
			if script.WatchLooks(); transform(script.Code, api.SourceMapNone).Errors != nil {
				t.Errorf("watching for looks broke it:\n%s", script.Code)
			}
		}
	})
}
