package audit

// Type is what an entry records.
type Type string

// The types of entry about an action.
const (
	Decision   Type = "decision"
	Approval   Type = "approval"
	Rejection  Type = "rejection"
	Expiry     Type = "expiry"
	Withdrawal Type = "withdrawal" // its agent or user lost the right to it while it waited
	Retry      Type = "retry"
	Outcome    Type = "outcome"
	Conflict   Type = "conflict" // a late reply contradicts the recorded outcome
)

// The types of entry about the gateway.
const (
	Registration Type = "registration"
	Revocation   Type = "revocation"
	Pause        Type = "pause"
	Resume       Type = "resume"
	Policy       Type = "policy"
	Refusal      Type = "refusal" // of a validly signed proof
	Restore      Type = "restore"
	Erasure      Type = "erasure"
	Fork         Type = "fork" // the log went on without entries that an export holds
)

// The types of entry about a run. Its actions have entries of their own, which name it.
const (
	RunStart Type = "run"       // its payload has the source
	RunPause Type = "run_pause" // it waits for an action
	RunEnd   Type = "run_end"   // its payload has the outcome
)

// The types of entry about a plan. They name its run.
const (
	Plan         Type = "plan" // its payload has the steps, each with its decision
	PlanApproval Type = "plan_approval"
	PlanRelease  Type = "plan_release" // its limits are reserved, and its steps may go
)

// Drift follows a decision, and says that the action was denied whatever the
// rules made of it: a value is no longer what its plan or undo rests on.
const Drift Type = "drift"
