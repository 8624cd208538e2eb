package runs

import "sync"

const (
	maxRunning         = 1024 // in one process
	maxRunningPerAgent = 768
)

// seats bounds the scripts at work in this process, and keeps a quarter of them from any one agent.
type seats struct {
	mu     sync.Mutex
	total  int
	agents map[string]int
}

// take reports whether there is room for one more script, which must then leave.
func (s *seats) take(agent string) (leave func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total == maxRunning || s.agents[agent] == maxRunningPerAgent {
		return nil, false
	}
	s.total, s.agents[agent] = s.total+1, s.agents[agent]+1
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total, s.agents[agent] = s.total-1, s.agents[agent]-1
	}, true
}
