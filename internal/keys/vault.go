package keys

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/hashicorp/vault/api"
)

// vaultKey is one version of a key in Vault's Transit engine.
type vaultKey struct {
	client      *api.Client
	at          location
	mount, name string
	version     string
	ed25519     bool
}

func openVault(ctx context.Context, l location) (*remote, error) {
	key := &vaultKey{at: l}
	if key.mount, key.name = path.Split(l.path); key.mount == "" || key.name == "" {
		return nil, errors.New("name the engine's mount and the key: vault://transit/NAME")
	}
	settings := api.DefaultConfig()
	if settings.Error != nil {
		return nil, settings.Error
	}
	settings.MaxRetries = 0
	if transport, ok := settings.HttpClient.Transport.(*http.Transport); ok {
		transport.MaxIdleConnsPerHost = maxIdleConnections
	}
	var err error
	if key.client, err = api.NewClient(settings); err != nil {
		return nil, err
	}
	public, err := key.pin(ctx)
	if err != nil {
		settings.HttpClient.CloseIdleConnections()
		return nil, err
	}
	key.ed25519 = isEd25519(public)
	return &remote{public: public, sign: key.sign, close: settings.HttpClient.CloseIdleConnections}, nil
}

// pin settles on a version, so that a rotation in Vault cannot change the key
// under a running process.
func (k *vaultKey) pin(ctx context.Context) (crypto.PublicKey, error) {
	var info struct {
		Type          string
		Derived       bool
		LatestVersion int `json:"latest_version"`
		Keys          map[string]json.RawMessage
	}
	if err := k.call(ctx, "keys/", nil, &info); err != nil {
		return nil, err
	}
	if info.Derived || info.Type != "ed25519" && info.Type != "ecdsa-p256" {
		return nil, fmt.Errorf("the key's type is %s: use ed25519 or ecdsa-p256, not derived", info.Type)
	}
	k.version = cmp.Or(k.at.options["version"], strconv.Itoa(info.LatestVersion))
	var version struct {
		PublicKey string `json:"public_key"`
	}
	if json.Unmarshal(info.Keys[k.version], &version) != nil {
		return nil, fmt.Errorf("the key has no version %q: its latest is %d", k.version, info.LatestVersion)
	}
	if info.Type == "ecdsa-p256" {
		return parse([]byte(version.PublicKey))
	}
	raw, err := base64.StdEncoding.DecodeString(version.PublicKey)
	if err != nil || len(raw) != ed25519.PublicKeySize {
		return nil, errors.New("the public key that Vault gave is not an Ed25519 key")
	}
	return ed25519.PublicKey(raw), nil
}

func (k *vaultKey) sign(ctx context.Context, data []byte) ([]byte, error) {
	var reply struct{ Signature string }
	request := map[string]any{"input": data, "key_version": json.Number(k.version), "prehashed": !k.ed25519}
	if err := k.call(ctx, "sign/", request, &reply); err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(strings.TrimPrefix(reply.Signature, "vault:v"+k.version+":"))
}

// call reads, or with a request writes, one of the key's endpoints.
func (k *vaultKey) call(ctx context.Context, endpoint string, request map[string]any, data any) error {
	if err := k.authenticate(); err != nil {
		return err
	}
	var secret *api.Secret
	var err error
	if request == nil {
		secret, err = k.client.Logical().ReadWithContext(ctx, k.mount+endpoint+k.name)
	} else {
		secret, err = k.client.Logical().WriteWithContext(ctx, k.mount+endpoint+k.name, request)
	}
	if reply, ok := errors.AsType[*api.ResponseError](err); ok { // its own text runs to several lines
		detail := strings.Join(strings.Fields(strings.Join(reply.Errors, "; ")), " ")
		return classify(fmt.Errorf("status %d from Vault for %s: %.200s", reply.StatusCode, k.mount+endpoint+k.name, detail), reply.StatusCode)
	} else if err != nil {
		return classify(err, 0)
	} else if secret == nil {
		return fmt.Errorf("no key %s under %s in Vault", k.name, k.mount)
	}
	encoded, err := json.Marshal(secret.Data)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, data)
}

// authenticate reads the token's file for every call, since Vault Agent
// replaces the token there when it can no longer be renewed.
func (k *vaultKey) authenticate() error {
	file := k.at.options["token-file"]
	if file == "" {
		return nil // VAULT_TOKEN, or a Vault Proxy that adds its own
	}
	token, err := k.at.secretFile(file)
	if err == nil {
		k.client.SetToken(strings.TrimSpace(token))
	}
	return err
}
