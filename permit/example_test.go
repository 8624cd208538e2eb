package permit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/proviso/proviso/permit"
)

func ExampleVerifier_Middleware() {
	verifier, err := permit.New(permit.Config{
		Gateway:  "shop-gateway",
		Upstream: "shop",
		Keys:     permit.RemoteKeys("http://127.0.0.1:8700/.well-known/jwks.json", nil),
		Store:    new(permit.MemoryStore),
	})
	if err != nil {
		log.Fatal(err)
	}
	refund := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "refunded as action", permit.FromContext(r.Context()).Action)
	})
	mux := http.NewServeMux()
	mux.Handle("POST /orders/{id}/refunds", verifier.Middleware(refund))

	direct := httptest.NewRecorder()
	mux.ServeHTTP(direct, httptest.NewRequest("POST", "/orders/7/refunds", nil))
	fmt.Println(direct.Code)
	// Output: 401
}
