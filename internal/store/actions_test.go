package store

import (
	"testing"

	"github.com/proviso/proviso"
)

func TestUnchanged(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, _ Options) {
		stored := Action{Seq: 1, ID: "a", Status: proviso.Sending, Created: s.Now(), Closed: Never, Latest: 3}
		must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.AddAction(&stored) }))
		for name, held := range map[string]Action{
			"same": stored, "older": {Seq: 1, ID: "a", Latest: 1}, "absent": {Seq: 2, ID: "a", Latest: 3},
			"rolled back, and its number taken": {Seq: 1, ID: "b", Latest: 3},
		} {
			if same, err := s.Unchanged(t.Context(), &held); err != nil || same != (name == "same") {
				t.Errorf("%s: %t, %v", name, same, err)
			}
		}
	})
}
