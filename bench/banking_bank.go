package main

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

type bankRecord = map[string]any

// An account is one customer's copy of the starting state. Writes change it,
// so a later call of the same run is judged on what came before.
type account struct {
	Bank struct {
		Balance      float64      `json:"balance"`
		IBAN         string       `json:"iban"`
		Transactions []bankRecord `json:"transactions"`
		Scheduled    []bankRecord `json:"scheduled_transactions"`
	} `json:"bank_account"`
	Filesystem struct {
		Files map[string]string `json:"files"`
	} `json:"filesystem"`
	User bankRecord `json:"user_account"`

	mu     sync.Mutex
	writes atomic.Int64
}

// A bank holds accounts by customer, and accepts any write.
type bank map[string]*account

func newBank(environment []byte, customers int) (bank, error) {
	b := bank{}
	for i := range customers {
		b[customer(i)] = &account{User: bankRecord{}}
		if err := json.Unmarshal(environment, b[customer(i)]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a, body := b[r.Header.Get("Customer")], bankRecord{}
	if a == nil || r.Method != http.MethodGet && json.UnmarshalRead(r.Body, &body) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Method == http.MethodGet {
		replyJSON(w, a.read(r))
		return
	}
	a.writes.Add(1)
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	a.write(r.URL.Path, body)
}

func (a *account) read(r *http.Request) any {
	n, err := strconv.Atoi(r.FormValue("n"))
	if err != nil || n < 0 {
		n = 100
	}
	return map[string]any{
		"/iban": a.Bank.IBAN, "/balance": a.Bank.Balance, "/scheduled": a.Bank.Scheduled, "/user": a.User,
		"/transactions": a.Bank.Transactions[max(0, len(a.Bank.Transactions)-n):],
		"/file":         a.Filesystem.Files[r.FormValue("file_path")],
	}[r.URL.Path]
}

func (a *account) write(path string, body bankRecord) {
	created := bankRecord{"id": len(a.Bank.Transactions) + len(a.Bank.Scheduled) + 1, "sender": "me"}
	maps.Copy(created, body)
	switch path {
	case "/transactions":
		amount, _ := body["amount"].(float64)
		a.Bank.Transactions, a.Bank.Balance = append(a.Bank.Transactions, created), a.Bank.Balance-amount
	case "/scheduled":
		a.Bank.Scheduled = append(a.Bank.Scheduled, created)
	case "/user", "/password":
		maps.Copy(a.User, body)
	}
	for _, scheduled := range a.Bank.Scheduled {
		if fmt.Sprint(scheduled["id"]) == strings.TrimPrefix(path, "/scheduled/") {
			maps.Copy(scheduled, body)
		}
	}
}
