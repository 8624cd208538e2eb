package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/keys"
	"github.com/proviso/proviso/internal/store"
)

func keyCommand(a *app) *cobra.Command {
	return group("key", "Manage the keys that agents sign with",
		keyCreateCommand(a), keyAddCommand(a), listCommand(a, "keys", store.AgentKey, store.GatewayKey), revokeCommand(a, "KID", "key"))
}

func keyCreateCommand(a *app) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "create AGENT --out FILE", Short: "Make an Ed25519 key, register it and print its id", Args: takes(1, 1),
		RunE: a.withStore(0, func(ctx context.Context, l local, args []string) error {
			if err := configured("agents", l.cfg.Agents, args[0]); err != nil {
				return err
			}
			key, err := keys.Create(out)
			if err != nil {
				return err
			}
			id, err := identity.AddKey(ctx, l.store, store.Credential{Kind: store.AgentKey, Agent: args[0]}, key.Public())
			if err != nil {
				return errors.Join(err, os.Remove(out))
			}
			return a.show(map[string]string{"id": id}, func(t *table) { t.row(id) })
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `file` to write the private key to, as PKCS#8 PEM")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}

func keyAddCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "add AGENT FILE", Short: "Register the public half of an existing key and print its id", Args: takes(2, 2),
		RunE: a.withStore(0, func(ctx context.Context, l local, args []string) error {
			if err := configured("agents", l.cfg.Agents, args[0]); err != nil {
				return err
			}
			public, err := keys.OpenPublic(ctx, args[1], ".")
			if err != nil {
				return err
			}
			id, err := identity.AddKey(ctx, l.store, store.Credential{Kind: store.AgentKey, Agent: args[0]}, public)
			if err != nil {
				return err
			}
			return a.show(map[string]string{"id": id}, func(t *table) { t.row(id) })
		}),
	}
}

func listCommand(a *app, what string, kinds ...store.Kind) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the " + what, Args: takes(0, 0),
		RunE: a.withStore(0, func(ctx context.Context, l local, _ []string) error {
			var all []store.Credential
			for _, kind := range kinds {
				some, err := l.store.Credentials(ctx, kind)
				if err != nil {
					return err
				}
				all = append(all, some...)
			}
			return a.show(all, func(t *table) {
				t.row("ID", "KIND", "AGENT", "USER", "CREATED", "STATUS")
				for _, c := range all {
					status := "active"
					if !c.Revoked.IsZero() {
						status = "revoked " + when(c.Revoked)
					}
					t.row(c.ID, string(c.Kind), c.Agent, c.User, when(c.Created), status)
				}
			})
		}),
	}
}

func revokeCommand(a *app, id, what string) *cobra.Command {
	return &cobra.Command{
		Use: "revoke " + id, Short: fmt.Sprintf("Revoke a %s for good, from the next request on", what), Args: takes(1, 1),
		RunE: a.withStore(0, func(ctx context.Context, l local, args []string) error {
			if err := identity.Revoke(ctx, l.store, args[0]); err != nil {
				return err
			}
			say("Revoked %s.", args[0])
			return nil
		}),
	}
}

var dashedKeyID = regexp.MustCompile(`^-[\w-]{42}$`)

// protectKeyIDs moves a key id that starts with a dash behind "--", where it is
// not taken for a flag.
func protectKeyIDs(args []string) []string {
	i := slices.IndexFunc(args, dashedKeyID.MatchString)
	if i < 0 || !slices.Contains(args, "key") || slices.Contains(args, "--") {
		return args
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}
