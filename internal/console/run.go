package console

import (
	"math"
	"strconv"
	"strings"

	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/store"
)

func (c *Console) runList(v *visit) (err error) {
	var page struct {
		Runs          []store.Run
		Newest, Older string
	}
	before := int64(math.MaxInt64)
	if n, err := strconv.ParseInt(v.Form.Get("before"), 10, 64); err == nil {
		before, page.Newest = n, "/runs"
	}
	if page.Runs, err = c.store.Runs(v.Context(), before, listPage+1); err != nil {
		return err
	}
	if len(page.Runs) > listPage {
		page.Runs = page.Runs[:listPage]
		page.Older = link("/runs", nil, "before", strconv.FormatInt(page.Runs[listPage-1].Seq, 10))
	}
	return c.render(v, "runs", view{Title: "Runs", Section: "activity", Data: page})
}

// pageOf returns the page of items that the request's "skip" names, and the
// skip of the next page, or "".
func pageOf[T any](v *visit, items []T, size int) (page []T, next string) {
	skip, _ := strconv.Atoi(v.Form.Get("skip"))
	skip = min(max(skip, 0), len(items))
	if page = items[skip:]; len(page) > size {
		return page[:size], strconv.Itoa(skip + size)
	}
	return page, ""
}

type sourceLine struct {
	Text   string
	Failed bool
}

func (c *Console) run(v *visit) error {
	run, err := c.runs.Record(v.Context(), v.caller, v.PathValue("id"))
	if err != nil {
		return err
	}
	data := struct {
		*runs.Record
		Lines []sourceLine
		Shown []gateway.Brief
		Later string
	}{Record: run}
	for line := range strings.Lines(run.Source) {
		data.Lines = append(data.Lines, sourceLine{strings.TrimRight(line, "\r\n"), run.Error != nil && run.Error.Line == len(data.Lines)+1})
	}
	calls, next := pageOf(v, run.Calls, listPage)
	if data.Shown, err = c.gateway.Briefs(v.Context(), v.caller, calls); err != nil {
		return err
	}
	if next != "" {
		data.Later = link("/runs/"+run.ID, nil, "skip", next)
	}
	page := view{Title: "Run", Section: "activity", Data: data}
	if !run.Ended() {
		page.Live = v.URL.RequestURI()
	}
	return c.render(v, "run", page)
}
