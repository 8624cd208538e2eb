package shop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// Billing is the target of the invoice example. Like the shop, it does
// whatever it is told, and keeps a ledger of it.
type Billing struct {
	site *Shop // for its routing, token and lock

	unbilled map[string]int64 // by customer
	invoices map[string]*invoice
	ledger   []string
}

type customer struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
}

type invoice struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Total    int64  `json:"total"`
	Status   string `json:"status"`
}

var customers = []customer{{"cus_1", "Acme Ltd", "accounts@acme.example"}, {"cus_2", "Initech", "ap@initech.example"}}

// NewBilling returns a billing system that serves whoever bears token.
func NewBilling(token string) *Billing {
	b := &Billing{site: &Shop{token: token, mux: http.NewServeMux()}, unbilled: map[string]int64{}, invoices: map[string]*invoice{}}
	for pattern, handle := range map[string]func(*http.Request) (int, any){
		"GET /customers":             b.findCustomer,
		"POST /customers/{id}/items": b.addItem,
		"POST /invoices":             b.createInvoice,
		"GET /invoices/{id}":         b.getInvoice,
		"POST /invoices/{id}/send":   b.sendInvoice,
		"GET /ledger":                func(*http.Request) (int, any) { return http.StatusOK, slices.Clone(b.ledger) },
	} {
		b.site.route(pattern, func(r *http.Request) (int, any) {
			b.site.mu.Lock()
			defer b.site.mu.Unlock()
			return handle(r)
		})
	}
	return b
}

func (b *Billing) ServeHTTP(w http.ResponseWriter, r *http.Request) { b.site.ServeHTTP(w, r) }

// Ledger returns one line for each write, in order.
func (b *Billing) Ledger() []string {
	b.site.mu.Lock()
	defer b.site.mu.Unlock()
	return slices.Clone(b.ledger)
}

func (b *Billing) findCustomer(r *http.Request) (int, any) {
	if i := slices.IndexFunc(customers, func(c customer) bool { return c.Email == r.URL.Query().Get("email") }); i >= 0 {
		return http.StatusOK, customers[i]
	}
	return refusal(http.StatusNotFound)
}

func (b *Billing) addItem(r *http.Request) (int, any) {
	var item struct {
		Description string
		Cents       int64
	}
	if json.NewDecoder(r.Body).Decode(&item) != nil {
		return refusal(http.StatusBadRequest)
	}
	b.unbilled[r.PathValue("id")] += item.Cents
	b.ledger = append(b.ledger, fmt.Sprintf("item %s: %s, %d", r.PathValue("id"), item.Description, item.Cents))
	return http.StatusCreated, map[string]string{"id": fmt.Sprint("item_", len(b.ledger))}
}

func (b *Billing) createInvoice(r *http.Request) (int, any) {
	var in invoice
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return refusal(http.StatusBadRequest)
	}
	in.ID, in.Total, in.Status = fmt.Sprint("inv_", len(b.invoices)+1), b.unbilled[in.Customer], "draft"
	b.invoices[in.ID], b.unbilled[in.Customer] = &in, 0
	b.ledger = append(b.ledger, fmt.Sprintf("invoice %s: %s, %d", in.ID, in.Customer, in.Total))
	return http.StatusCreated, in
}

func (b *Billing) getInvoice(r *http.Request) (int, any) {
	if in := b.invoices[r.PathValue("id")]; in != nil {
		return http.StatusOK, *in
	}
	return refusal(http.StatusNotFound)
}

func (b *Billing) sendInvoice(r *http.Request) (int, any) {
	if in := b.invoices[r.PathValue("id")]; in != nil {
		in.Status = "sent"
		b.ledger = append(b.ledger, "sent "+in.ID)
	}
	return b.getInvoice(r)
}
