package shop

// Amend changes the ledger with no request, as someone with the shop's database could.
func (s *Shop) Amend(change func(ledger []Refund) []Refund) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger = change(s.ledger)
	clear(s.byKey)
	for i, refund := range s.ledger {
		s.byKey[refund.Key] = i
	}
}
