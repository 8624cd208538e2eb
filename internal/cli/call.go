package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/httpapi"
	"github.com/proviso/proviso/internal/mcpserver"
)

// exitOpen is the exit code for work that has neither happened nor been refused.
const exitOpen = 3

func callCommand(a *app) *cobra.Command {
	var req proviso.ActionRequest
	var wait bool
	cmd := &cobra.Command{
		Use: "call CAPABILITY [JSON]", Short: "Ask for an action as an agent, and print it", Args: takes(1, 2),
		Long: "Ask for an action as an agent, and print it. Give - to read the input from standard input.\n" +
			"The exit code is 0 if it succeeded, 3 if it is still open, and otherwise 1.",
	}
	cmd.Flags().StringVar(&req.IdempotencyKey, "idempotency-key", "", "makes a retry safe")
	cmd.Flags().StringVar(&req.RepeatOf, "repeat-of", "", "the earlier `action`, when the same write is meant again")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the action is no longer open")
	return a.withClient(cmd, func(ctx context.Context, r remote, args []string) (err error) {
		req.Capability = args[0]
		if req.Input, err = readInput(args[1:]); err != nil {
			return err
		}
		action, err := r.Submit(ctx, req)
		if err == nil && wait && action.Status.Open() {
			say("Waiting: %s is %s. %s", action.ID, action.Status, action.Reason)
			action, err = r.Wait(ctx, action.ID)
		}
		if err != nil {
			return err
		}
		return errors.Join(printJSON(action), unlessSucceeded(action))
	})
}

func readInput(args []string) (input json.RawMessage, err error) {
	if len(args) == 0 {
		return json.RawMessage("{}"), nil
	}
	if input = []byte(args[0]); args[0] == "-" {
		if input, err = io.ReadAll(io.LimitReader(os.Stdin, httpapi.MaxBody+1)); err != nil {
			return nil, err
		}
		if len(input) > httpapi.MaxBody {
			return nil, fmt.Errorf("the input is larger than the limit of %d MiB", httpapi.MaxBody>>20)
		}
	}
	if err := json.Unmarshal(bytes.TrimPrefix(input, []byte("\ufeff")), &input); err != nil {
		return nil, fmt.Errorf(`the input is not JSON (%w): quote it, as in '{"order_id": "A1"}'`, err)
	}
	return input, nil
}

func unlessSucceeded(action *proviso.Action) error {
	err := fmt.Errorf("%s: %s", action.Status, action.Reason)
	switch {
	case action.Status == proviso.Succeeded:
		return nil
	case action.Status.Open():
		return exitError{exitOpen, err}
	}
	return err
}

func connectCommand(a *app) *cobra.Command {
	var tools string
	cmd := &cobra.Command{Use: "connect", Short: "Be an MCP server on standard input and output that signs for its client", Args: takes(0, 0)}
	cmd.Flags().StringVar(&tools, "tools", "", "`code` for the tools search and run, in place of one tool for each capability")
	return a.withClient(cmd, func(ctx context.Context, r remote, _ []string) error {
		relay := &mcpserver.Relay{Client: r.Client, URL: r.url + "/mcp"}
		if tools != "" {
			relay.URL += "?tools=" + url.QueryEscape(tools)
		}
		done := make(chan error, 1)
		go func() { done <- relay.Run(ctx, os.Stdin, os.Stdout) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done(): // a read of standard input cannot be interrupted
			return nil
		}
	})
}
