package config

// Issuer is a trusted source of tokens for users and approvers.
type Issuer struct{}

// check fills in defaults and reports faults, as in at.Key("name").Errorf(...).
// Issuers are checked in the order of their names; at.Name() is this one's.
func (i *Issuer) check(_ *Config, _ Place) {}
