package mcpserver

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/proviso/proviso/internal/policy"
)

// maxToolName is the longest name that common clients and models take.
const maxToolName = 64

var (
	reservedNames = []string{"action_status", "run_status", "search", "run"}
	unfitForName  = regexp.MustCompile(`[^A-Za-z0-9_]`)
)

// toolNames maps the granted capabilities of one policy to tools, and back.
type toolNames struct {
	policy           *policy.Policy
	tool, capability map[string]string
}

func (s *Server) toolNames() *toolNames {
	p := s.Gateway.Setup().Policy
	if names := s.names.Load(); names != nil && names.policy == p {
		return names
	}
	names := &toolNames{policy: p, tool: map[string]string{}, capability: map[string]string{}}
	wanted := map[string]int{}
	for _, agent := range p.AgentNames() {
		for _, c := range p.Granted(agent) {
			if names.tool[c.Name] == "" {
				names.tool[c.Name] = unfitForName.ReplaceAllString(c.Name, "_")
				wanted[names.tool[c.Name]]++
			}
		}
	}
	for capability, name := range names.tool {
		// Where two want one name neither gets it, so no call can reach the wrong one.
		if wanted[name] > 1 || len(name) > maxToolName || slices.Contains(reservedNames, name) {
			sum := sha256.Sum256([]byte(capability))
			name = fmt.Sprintf("%s_%x", strings.TrimRight(name[:min(len(name), maxToolName-9)], "_"), sum[:4])
		}
		names.tool[capability], names.capability[name] = name, capability
	}
	s.names.Store(names)
	return names
}
