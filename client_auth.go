package proviso

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/proviso/proviso/internal/jws"
)

// Credentials say who a client is. Set Key or Token.
type Credentials struct {
	// Key is an agent's registered Ed25519 or P-256 key. It signs every request.
	Key crypto.Signer
	// Agent and Audience are the names of the key's agent and of the gateway.
	// Those left empty are asked of the gateway. Set Audience if the key is
	// registered with several gateways, so that none can pose as another.
	Agent, Audience string
	// Token is an agent's or a person's bearer token.
	Token string
	// UserToken names the end user for whom an agent acts.
	UserToken string
}

// Authorize adds the client's credentials to req, a request to the gateway
// whose body is body. A signed request is good once, for 60 seconds.
func (c *Client) Authorize(req *http.Request, body []byte) error {
	if c.creds.UserToken != "" {
		req.Header.Set("Proviso-User", c.creds.UserToken)
	}
	if c.signer == nil {
		req.Header.Set("Authorization", "Bearer "+c.creds.Token)
		return nil
	}
	agent, audience, err := c.names(req.Context())
	if err != nil {
		return err
	}
	proof := jws.Proof{
		Agent:    agent,
		Audience: jwt.Audience{audience},
		IssuedAt: jwt.NewNumericDate(time.Now()),
		Nonce:    rand.Text(),
		Method:   req.Method,
		Path:     strings.TrimPrefix(req.URL.RequestURI(), c.base.EscapedPath()),
		BodyHash: jws.Hash(body),
	}
	if c.creds.UserToken != "" {
		proof.UserHash = jws.Hash([]byte(c.creds.UserToken))
	}
	token, err := c.signer.Sign(proof)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Proviso "+token)
	return nil
}

func (c *Client) names(ctx context.Context) (agent, audience string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.creds.Agent == "" || c.creds.Audience == "" {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.String()+"/.well-known/proviso?kid="+c.signer.Public.KeyID, nil)
		if err != nil {
			return "", "", err
		}
		found, err := exchange[struct{ Name, Agent string }](c, req)
		if err != nil {
			return "", "", err
		}
		c.creds.Agent = cmp.Or(c.creds.Agent, found.Agent)
		c.creds.Audience = cmp.Or(c.creds.Audience, found.Name)
	}
	return c.creds.Agent, c.creds.Audience, nil
}
