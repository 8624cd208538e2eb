// Package permit lets a target refuse every write that did not come through a
// Proviso gateway, and lets anyone check a gateway's receipts.
//
// The gateway signs a permit for each write that it sends. The permit names
// the target, binds the method, path and body, and lives for 30 seconds. Wrap
// the target's write routes in [Verifier.Middleware]; reads carry no permit.
package permit
