package config

import "github.com/proviso/proviso/internal/schema"

// Call says what a capability sends, and where.
type Call struct {
	Upstream string `json:"upstream" required:"true" doc:"The upstream to call."`
	HTTPCall
}

func (c *Call) check(cfg *Config, at Place) {
	upstream := cfg.Upstreams[c.Upstream]
	if upstream == nil {
		at.Key("upstream").Errorf("there is no upstream %s; %s", schema.Quote(c.Upstream), schema.Suggest(c.Upstream, schema.Keys(cfg.Upstreams)))
		return
	}
	c.HTTPCall.check(upstream.HTTP, at)
}
