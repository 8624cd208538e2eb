package config

// EvidenceSettings are the top-level keys for exporting and reconciling the log.
type EvidenceSettings struct{}

func (s *EvidenceSettings) checkEvidence(*Config, Place) {}
