package tokens

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tiktoken-go/tokenizer"

	"github.com/proviso/proviso/bench/invoice"
)

// A cost counts a whole task. A model reads all that came before on each of its
// turns, and once more to answer its user; no prompt cache is assumed.
type cost struct {
	ToolList   int `json:"tool_list_tokens"`
	RoundTrips int `json:"round_trips"`
	Read       int `json:"tokens_read"`
	Written    int `json:"tokens_written"`
}

type args map[string]any

type call struct {
	Name      string `json:"name"`
	Arguments args   `json:"arguments"`
}

// An exchange is one conversation between a model and the gateway.
type exchange struct {
	ctx     context.Context
	gateway invoice.Gateway
	url     string
	codec   tokenizer.Codec

	cost    cost
	context int // tokens so far
}

func (x *exchange) count(text string) int {
	n, _ := x.codec.Count(text) // fails only when its pattern times out, and it has no time limit
	return n
}

func (x *exchange) play(turns func(*exchange) error) error {
	var list struct{ Tools json.RawMessage }
	if err := x.request("tools/list", args{}, &list); err != nil {
		return err
	}
	x.cost.ToolList = x.count(string(list.Tools))
	x.context = x.cost.ToolList + x.count(task)
	err := turns(x)
	x.cost.Read += x.context
	return err
}

// turn makes the calls of one turn of the model, and returns the text of the last.
func (x *exchange) turn(calls ...call) (text string, err error) {
	x.cost.RoundTrips, x.cost.Read = x.cost.RoundTrips+1, x.cost.Read+x.context
	for _, c := range calls {
		var result struct {
			Content []struct{ Text string }
			IsError bool
		}
		if err := x.request("tools/call", c, &result); err != nil {
			return "", err
		}
		if result.IsError || len(result.Content) != 1 {
			return "", fmt.Errorf("%s gave %v", c.Name, result.Content)
		}
		sent, _ := json.Marshal(c)
		written := x.count(string(sent))
		text, x.cost.Written = result.Content[0].Text, x.cost.Written+written
		x.context += written + x.count(text)
	}
	return text, nil
}

func (x *exchange) request(method string, params, result any) error {
	body, _ := json.Marshal(args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	request, err := http.NewRequestWithContext(x.ctx, http.MethodPost, x.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if err := x.gateway.Agent.Authorize(request, body); err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct{ Result, Error json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Result == nil {
		return fmt.Errorf("%s: %s %s", method, response.Status, reply.Error)
	}
	return json.Unmarshal(reply.Result, result)
}
