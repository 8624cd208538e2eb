package store

import (
	"context"
	"strings"

	"github.com/proviso/proviso"
)

// A Filter selects actions. Zero fields match everything.
type Filter struct {
	Status            proviso.Status
	Agent, Capability string
	// User, if not nil, may point to "" for actions with no user.
	User     *string
	Resource []byte
	// Reviewers, if not nil, keeps actions about which one of these roles was asked.
	Reviewers []string
	// Before keeps actions whose Seq is smaller.
	Before int64
	Limit  int
}

// Actions lists actions, newest first.
func (r Reader) Actions(ctx context.Context, f Filter) ([]*Action, error) {
	where, args := "1 = 1", []any{}
	and := func(applies bool, condition string, values ...any) {
		if applies {
			where += " AND " + condition
			args = append(args, values...)
		}
	}
	and(f.Status != "", "status = ?", string(f.Status))
	and(f.Agent != "", "agent = ?", f.Agent)
	and(f.Capability != "", "capability = ?", f.Capability)
	and(f.Resource != nil, "resource = ?", f.Resource)
	and(f.Before > 0, "seq < ?", f.Before)
	// Open actions are few, so they are found by their index and then sorted.
	and(f.Status.Open(), "seq IN (SELECT seq FROM actions WHERE due IS NOT NULL)")
	if f.User != nil {
		and(true, "user_id = ?", *f.User)
	}
	if f.Reviewers != nil {
		var roles []any
		for _, role := range f.Reviewers {
			roles = append(roles, joinRoles(role))
		}
		and(true, "reviewers <> '' AND (1 = 0"+strings.Repeat(" OR "+r.dialect.contains("reviewers"), len(roles))+")", roles...)
	}
	return list(ctx, r, scanAction, selectActions+" WHERE "+where+" ORDER BY seq DESC LIMIT ?", append(args, f.Limit)...)
}
