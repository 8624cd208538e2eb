package audit

// The types of entry about a run. Its actions have entries of their own, which name it.
const (
	RunStart Type = "run"       // its payload has the source
	RunPause Type = "run_pause" // it waits for an action
	RunEnd   Type = "run_end"   // its payload has the outcome
)
