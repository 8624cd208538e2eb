//go:build !(pkcs11 && cgo)

package keys

import "testing"

func TestDefaultBuildSaysHowToGetPKCS11(t *testing.T) {
	wantError(t, openError(t, "pkcs11:object=k?module-path=/m.so&pin-value=1"), "-tags pkcs11")
}
