package config

// ConsoleSettings are the top-level keys for the console and notifications.
type ConsoleSettings struct{}

func (s *ConsoleSettings) checkConsole(*Config, Place) {}
