package call_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/schema"
)

func fields(raw string) map[string]any {
	value, _ := schema.Parse([]byte(raw))
	return value.(map[string]any)
}

func TestAValueIsOneSegment(t *testing.T) {
	template, _ := call.ParsePath("/orders/{id}/refunds")
	for value, want := range map[string]string{
		`"7/refunds"`: "7%2Frefunds", `"7?all=1#"`: "7%3Fall%3D1%23", `"7:cancel"`: "7%3Acancel", `"%2e%2e"`: "%252e%252e", `"é b"`: "%C3%A9%20b",
		`4.500123e6`: "4500123", `1844674407370955161`: "1844674407370955161", `"a..b"`: "a..b",
		`".."`: "", `"."`: "", `""`: "", `null`: "", `"../admin"`: "", `"..;x"`: "", `"a\\.."`: "", `[]`: "", `[[1]]`: "",
	} {
		got, err := template.Expand(fields(`{"id":` + value + `}`))
		if want == "" && err == nil || want != "" && got != "/orders/"+want+"/refunds" {
			t.Errorf("%s: %q, %v", value, got, err)
		}
	}
	for _, bad := range []string{"orders", "//host/x", "/a/{b", "/a b", "/a/../b", "/a?b={c}", "/a#b", "/%zz"} {
		if _, err := call.ParsePath(bad); err == nil {
			t.Errorf("%s is taken for a path", bad)
		}
	}
}

func TestNoFieldOverwritesAnother(t *testing.T) {
	for raw, styles := range map[string]map[string]call.Style{
		`{"cents":1,"extra":{"cents":9}}`:  {"extra": call.Flat},
		`{"a":{"cents":1},"a[cents]":9}`:   nil,
		`{"cents":1,"cents[]":9}`:          nil,
		`{"meta":{"x]&cents[":9}}`:         nil,
		`{"roles":["clerk,admin","cook"]}`: {"roles": call.Comma},
	} {
		if form, err := call.Form(fields(raw), styles); err == nil {
			t.Errorf("%s was sent as %s", raw, form)
		}
	}
	if fixed, _ := call.ParsePath("/x?dry_run=true"); fixed.CheckQuery("dry_run=false") == nil || fixed.CheckQuery("page=2") != nil {
		t.Error("a fixed parameter is not kept apart from the others")
	}
	if _, err := call.HeaderValue("a\r\nX-Admin: 1"); err == nil {
		t.Error("a header took a line break")
	}
}

func FuzzTextArrivesAsItWasChecked(f *testing.F) {
	f.Add("a&b=c+d e;/?%41")
	template, _ := call.ParsePath("/orders/{id}/refunds")
	f.Fuzz(func(t *testing.T, text string) {
		form, _ := call.Form(map[string]any{"a": text, "b": map[string]any{"c": []any{text}}}, nil)
		if got, err := url.ParseQuery(form); err != nil || len(got) != 2 || got.Get("a") != text || got.Get("b[c][0]") != text {
			t.Errorf("form %s", form)
		}
		expanded, err := template.Expand(map[string]any{"id": text})
		if err != nil {
			return
		}
		u, err := url.Parse(expanded)
		if err != nil || u.Path != "/orders/"+text+"/refunds" || strings.Count(u.RequestURI(), "/") != 3 || !strings.HasPrefix(path.Clean(u.Path), "/orders/") {
			t.Errorf("path %s", expanded)
		}
	})
}

func FuzzParsePath(f *testing.F) {
	f.Add("/orders/{id}/refunds/{n}.json?all=1")
	f.Add("/a%2Fb/{x}{y}")
	f.Fuzz(func(t *testing.T, source string) {
		template, err := call.ParsePath(source)
		if err != nil {
			return
		}
		input := map[string]any{}
		for _, field := range template.Fields {
			input[field] = "v"
		}
		expanded, err := template.Expand(input)
		if u, invalid := url.Parse("http://shop" + expanded); err != nil || invalid != nil || u.Host != "shop" || u.Fragment != "" || strings.ContainsAny(expanded, "{}") {
			t.Errorf("%q gives %q, %v, %v", source, expanded, err, invalid)
		}
	})
}
