package console

import "sync"

// maxUnderWay bounds one person's requests on one replica, and so the memory
// that their exports and large pages can hold.
const maxUnderWay = 16

// A crowd counts the requests under way, by person.
type crowd struct {
	mu       sync.Mutex
	underWay map[string]int
}

func (c *crowd) enter(person string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay[person] == maxUnderWay {
		return false
	}
	if c.underWay == nil {
		c.underWay = map[string]int{}
	}
	c.underWay[person]++
	return true
}

func (c *crowd) leave(person string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay[person]--; c.underWay[person] == 0 {
		delete(c.underWay, person)
	}
}
