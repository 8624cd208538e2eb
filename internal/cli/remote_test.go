package cli

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAGatewayThatIsNotRunningGetsAHint(t *testing.T) {
	stopped := httptest.NewServer(nil)
	stopped.Close()
	root := newRoot()
	root.SetArgs([]string{"actions", "list", "--token", "pvp_x", "--url", stopped.URL})
	if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "proviso serve") {
		t.Errorf("got %v", err)
	}
}
