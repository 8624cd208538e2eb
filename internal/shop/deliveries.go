package shop

import "net/http"

// NewWithDeliveries returns the pandas example's shop, which also lists when
// each order was promised and when it arrived.
func NewWithDeliveries(token string) *Shop {
	type delivery struct {
		Order    string `json:"order_id"`
		Carrier  string `json:"carrier"`
		Paid     int64  `json:"paid"`
		Promised string `json:"promised"`
		Arrived  string `json:"arrived"`
	}
	deliveries := []delivery{
		{"D1", "Swift", 4800, "2026-03-02", "2026-03-02"},
		{"D2", "Heron", 12000, "2026-03-02", "2026-03-05"},
		{"D3", "Swift", 9900, "2026-03-03", "2026-03-04"},
		{"D4", "Heron", 36000, "2026-03-04", "2026-03-11"},
		{"D5", "Swift", 2500, "2026-03-06", "2026-03-05"},
		{"D6", "Heron", 7000, "2026-03-06", "2026-03-10"},
	}
	s := New(token)
	for _, d := range deliveries {
		s.Put(Order{ID: d.Order, Status: "delivered", Paid: d.Paid})
	}
	s.route("GET /deliveries", func(*http.Request) (int, any) { return http.StatusOK, map[string]any{"deliveries": deliveries} })
	return s
}
