package config

// Sandbox says how agents' scripts are run.
type Sandbox struct{}

// check fills in defaults and reports faults, as in at.Key("name").Errorf(...).
func (s *Sandbox) check(_ *Config, _ Place) {}
