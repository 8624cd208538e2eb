package config

import "regexp"

// Guard looks for content that should not pass.
type Guard struct {
	Detect       []string `json:"detect,omitempty" enum:"cards,secrets" doc:"What to look for: card numbers, well-known formats of secret."`
	Patterns     []string `json:"patterns,omitempty" doc:"Regular expressions (RE2) to look for."`
	Phrases      []string `json:"phrases,omitempty" doc:"Whole words to look for, in any case and spacing."`
	Input        string   `json:"input,omitempty" enum:"deny,ask,redact" doc:"What a find does to a request."`
	Result       string   `json:"result,omitempty" enum:"deny,redact" doc:"What a find does to a result or a script's log. To deny is to withhold it; the outcome stands."`
	Capabilities []string `json:"capabilities,omitempty" doc:"Where it applies, written as in an agent's can. Default: everywhere."`
	Reason       string   `json:"reason,omitempty" doc:"Shown to the agent when the guard denies or asks."`
	Approval
}

var guardName = regexp.MustCompile(`^[\w-]{1,40}$`)

func (g *Guard) check(c *Config, at Place) {
	if !guardName.MatchString(at.Name()) {
		at.Errorf("a guard's name stands in redacted text; use up to 40 letters, digits, dashes and underscores")
	}
	if len(g.Detect)+len(g.Patterns)+len(g.Phrases) == 0 {
		at.Key("detect").Errorf("this guard looks for nothing; add detect, patterns or phrases")
	}
	checkNotEmpty(g.Capabilities, at.Key("capabilities"))
	c.checkPatterns(g.Capabilities, at.Key("capabilities"))
	g.Approval.check(g.Input == "ask", at)
}
