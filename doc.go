// Package proviso is the Go client of the Proviso gateway, with the types that
// cross its HTTP API.
//
// An agent holds a key of its own and no production credential. It asks, and
// the gateway decides, acts once and signs a receipt:
//
//	client, err := proviso.NewClient("http://127.0.0.1:8700", proviso.Credentials{Key: key, UserToken: user})
//	...
//	action, err := client.Call(ctx, "orders.refund", map[string]any{"order_id": "A1", "cents": 4200, "reason": "late"})
//
// A denial is an [Action] whose status is [Denied], not an error. An error is a
// [*Problem] when the gateway refused the request itself.
package proviso
