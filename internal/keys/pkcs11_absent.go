//go:build !(pkcs11 && cgo)

package keys

import (
	"context"
	"errors"
)

func openPKCS11(context.Context, location) (*remote, error) {
	return nil, errors.New("this build has no PKCS#11 support, which needs cgo: build with CGO_ENABLED=1 go build -tags pkcs11 ./cmd/proviso")
}
