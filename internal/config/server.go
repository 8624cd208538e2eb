package config

// Server holds the settings of the running gateway. Its keys are top-level keys.
type Server struct{}

// check fills in defaults and reports faults, as in at.Key("name").Errorf(...).
func (s *Server) check(_ *Config, _ Place) {}
