package sandbox

import (
	"context"
	"testing"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

// planned answers the capability "create" with a placeholder, whose id is known to be text.
func planned(source string) Job {
	j := job(source)
	j.Plan, j.Call = true, func(ctx context.Context, call Call) (Reply, error) {
		if call.Capability == "create" {
			return Reply{Placeholder: true, Result: []byte(`{"open":"{{step 1","close":" #m}}","text":[".id"]}`)}, nil
		}
		return echo(ctx, call)
	}
	return j
}

func TestAPlaceholderThatIsPassedOnIsStillNeverGuessedAt(t *testing.T) {
	for _, look := range []string{
		`if (id) {}`, `if (draft) {}`, `while (id) break`, `do {} while (0, id)`, `for (let i = 0; id; i++) break`,
		`switch (id) {}`, `switch ("a") { case id: }`, `id ? 1 : 2`, `!id`, `id && 1`, `id || 1`, `id ?? 1`, `let x = id; x ??= 1`,
		`id === "a"`, `"a" !== id`, `id == null`, `await id === 1`, `typeof id`, `typeof [id][0]`, `id instanceof Array`,
		`(x => x)(id) ? 1 : 2`, `try { if (id) {} } catch {}`, `id in {}`, `({a: 1})[id]`, `Object.hasOwn(draft, "a")`,
		"`${id}` === 'a'", `String(id).startsWith("a")`, `/a/.test(id)`, `Boolean(id)`, `[id].filter(Boolean)`, `[id].some(x => x)`,
		`["a"].includes(id)`, `[id].includes("a")`, `new Set().has(id)`, `Array.isArray(id)`, `Number.isInteger(id)`, `id > 1`,
		`parseFloat(id) > 1`, `Number.parseInt(id)`, `String(id).match(/a/)`, `"a".search(id)`,
	} {
		source := "const draft = await api.create(), id = draft.id;\n" + look + ";\nawait api.send({id})"
		if e := mustRun(t, shared(), planned(source)).Error; e == nil || e.Code != "placeholder_needed" || e.Line != 2 {
			t.Errorf("%s: got %#v", look, e)
		}
	}
}

func TestAPlaceholderIsPassedOnThroughTestsOfOtherValues(t *testing.T) {
	wantResult(t, mustRun(t, shared(), planned(`
		const draft = await api.create(), {id} = draft, n = 1;
		const ids = [{id, n}].filter(x => x.n === 1).map(x => x?.id);
		console.log(draft, new Map([["a", id]]));
		await api.send({a: n ? id : 0, b: n && ids[0], c: null ?? "No. " + id})`)),
		`{"a":"{{step 1.id #m}}","b":"{{step 1.id #m}}","c":"No. {{step 1.id #m}}"}`)
}

func TestWatchingForLooksChangesNoValue(t *testing.T) {
	for _, source := range []string{
		`[typeof nothing, typeof api === "function", typeof typeof 1, 1e-7 === 0.0000001, 0x1en === 30n, -(2 ** 2) === -4]`,
		`let i = 0, o = {a: 1}; [i++ === 0, 1 === i--, !++i, --i || 5, delete o.a && o, void 0 === o.a, o.b ||= 2]`,
		`const s = "a ? b : ' === \" ("; [/[/"(]=== /.test(s) || s, / \/ ?/.test(s) ? 1 : 2, 4 / 2 === 2, s.length / 2 / 1 ? "/" : 0]`,
		`const o = {if(a) { return a }, typeof(a) { return a }, case: 1, in: 4, new: [2]}; [o.if(1) && o.typeof(2), o.case ? o.in / 2 : 0, o.new[0]]`,
		`class A { #p = 1; static has(o) { return #p in o && o.#p === 1 } constructor() { this.t = !new.target } } [A.has(new A), new A().t === false]`,
		`const out = []; for (const k in {a: 1}) out.push(k); for (;;) break; for await (const x of [1]) x && out.push(x); let k; for (k in out); [out, k]`,
		`[!function () { return 0 }(), 1 === function () { return 1 }(), !await async function () { return 1 }(), !class {}, !await !1, !{}.a, !new class {}]`,
		`function* g() { const a = (yield) ? 1 : 2; yield a === 1 } const it = g(); it.next(); [it.next(1).value, ...[1] ?? [], null?.[0]?.(1) ?? 3]`,
		"const créé = {\n// it's a comment\na: new Map() && 1}, 𠮷 = 2; [créé.a === 1, `${𠮷 ? 'x' : ''}`, String.raw`\\n` === 'n']",
		`[parseInt("ff", 16), ["1.5"].map(Number.parseFloat), "ab".match(/b/).index, [..."aa".matchAll(/a/g)].length]`,
		`[[0, 1].filter(Boolean), [NaN].includes(NaN), "ab".indexOf("b", 1), new Boolean(0) instanceof Boolean, [1].find(function (x) { return x === this.n }, {n: 1})]`,
	} {
		source = "await api.create();\n" + source
		plain := mustRun(t, shared(), job(source))
		if wantResult(t, mustRun(t, shared(), planned(source)), string(plain.Result)); plain.Result == nil {
			t.Errorf("%s: %v", source, plain.Error)
		}
	}
	source := "const a = 1;\nconst b = [a === a, a === a, a === a, a.b.c,\n1,\n2]"
	if e := mustRun(t, shared(), planned(source)).Error; e == nil || e.Line != 2 {
		t.Errorf("the line of an error: %#v", e)
	}
}

func TestAPlanMayReadTwiceForEachStep(t *testing.T) {
	pool := newPool(t, func(o *Options) { o.Limits.Calls = 2 })
	const steps = "for (const _ of [1, 2]) { await api.a(); await api.b(); await api.create() }\n"
	wantResult(t, mustRun(t, pool, planned(steps+"1")), "1")
	if e := mustRun(t, pool, planned(steps+"await api.a()")).Error; e == nil || e.Limit != wire.Calls {
		t.Errorf("got %#v", e)
	}
}
