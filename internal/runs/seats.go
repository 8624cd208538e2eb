package runs

import "sync"

const (
	maxRunning         = 1024 // in one process
	maxRunningPerAgent = 768
)

// seats bounds the scripts at work in this process, and keeps a quarter of
// them, and of the workers, from any one agent.
type seats struct {
	workers int

	mu     sync.Mutex
	total  int
	agents map[string]*agentSeats
}

type agentSeats struct {
	total int
	users map[string]int // each has a worker
}

// take reports whether there is room for one more script, which must then leave.
func (s *seats) take(agent, user string) (leave func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents == nil {
		s.agents = map[string]*agentSeats{}
	}
	if s.agents[agent] == nil { // agents are configured, so this map stays small
		s.agents[agent] = &agentSeats{users: map[string]int{}}
	}
	a := s.agents[agent]
	if s.total == maxRunning || a.total == maxRunningPerAgent || a.users[user] == 0 && len(a.users) == s.workers-s.workers/4 {
		return nil, false
	}
	s.total, a.total, a.users[user] = s.total+1, a.total+1, a.users[user]+1
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.total, a.total, a.users[user] = s.total-1, a.total-1, a.users[user]-1; a.users[user] == 0 {
			delete(a.users, user)
		}
	}, true
}
