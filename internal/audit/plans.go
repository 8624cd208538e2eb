package audit

// The types of entry about a plan. They name its run.
const (
	Plan         Type = "plan" // its payload has the steps, each with its decision
	PlanApproval Type = "plan_approval"
	PlanRelease  Type = "plan_release" // its limits are reserved, and its steps may go
)

// Drift follows a decision, and says that the action was denied whatever the
// rules made of it: a value is no longer what its plan or undo rests on.
const Drift Type = "drift"
