package keys

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A fakeKMS speaks the documented wire format of one cloud, on loopback.
type fakeKMS struct {
	uri          string
	key          crypto.Signer
	reads, signs atomic.Int32
	// faults says what goes wrong with the coming signing calls.
	faults chan string
	// before runs at the start of each signing call.
	before func()
}

func (f *fakeKMS) fail(faults ...string) {
	for _, fault := range faults {
		f.faults <- fault
	}
}

func (f *fakeKMS) begin(r *http.Request) (fault string) {
	f.signs.Add(1)
	if f.before != nil {
		f.before()
	}
	select {
	case fault = <-f.faults:
	default:
	}
	switch fault {
	case "hang":
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case "reset":
		panic(http.ErrAbortHandler)
	}
	return fault
}

func (f *fakeKMS) signature(data []byte, fault string) []byte {
	hash := crypto.SHA256
	if isEd25519(f.key.Public()) {
		hash = 0
	}
	for {
		signature, _ := f.key.Sign(rand.Reader, data, hash)
		if fault == "forged" {
			signature[10] ^= 1
		}
		if fault != "short r" || signature[3] == 31 { // SEQUENCE, length, INTEGER, length
			return signature
		}
	}
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func crc(data []byte) string {
	return strconv.Itoa(int(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
}

var accountKey = sync.OnceValue(func() string {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

const googleName = "projects/p/locations/eu/keyRings/r/cryptoKeys/k/cryptoKeyVersions/1"

func fakeGoogle(t *testing.T, key crypto.Signer) *fakeKMS {
	f := &fakeKMS{key: key, faults: make(chan string, 10)}
	algorithm, protection := "EC_SIGN_P256_SHA256", "HSM"
	if isEd25519(key.Public()) {
		algorithm, protection = "EC_SIGN_ED25519", "SOFTWARE"
	}
	refuse := func(w http.ResponseWriter, code int, status string) {
		reply(w, code, map[string]any{"error": map[string]any{"code": code, "status": status, "message": status}})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, 200, map[string]any{"access_token": "dummy", "token_type": "Bearer", "expires_in": 3600})
	})
	mux.HandleFunc("GET /v1/"+googleName+"/publicKey", func(w http.ResponseWriter, _ *http.Request) {
		f.reads.Add(1)
		der, _ := x509.MarshalPKIXPublicKey(key.Public())
		text := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
		reply(w, 200, map[string]any{"name": googleName, "pem": string(text), "pemCrc32c": crc(text), "algorithm": algorithm, "protectionLevel": protection})
	})
	mux.HandleFunc("POST /v1/"+googleName+":asymmetricSign", func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Data                     []byte
			Digest                   struct{ Sha256 []byte }
			DataCrc32c, DigestCrc32c string
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &in)
		data, sum, verified := in.Digest.Sha256, in.DigestCrc32c, "verifiedDigestCrc32c"
		if algorithm == "EC_SIGN_ED25519" {
			data, sum, verified = in.Data, in.DataCrc32c, "verifiedDataCrc32c"
		}
		switch fault := f.begin(r); {
		case fault == "throttle":
			refuse(w, 429, "RESOURCE_EXHAUSTED")
		case fault == "broken":
			refuse(w, 503, "UNAVAILABLE")
		case fault == "denied" || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
			refuse(w, 403, "PERMISSION_DENIED")
		case len(data) == 0 || sum != crc(data):
			refuse(w, 400, "INVALID_ARGUMENT")
		default:
			signature := f.signature(data, fault)
			out := map[string]any{"name": googleName, "signature": signature, "signatureCrc32c": crc(signature), verified: fault != "unverified"}
			if fault == "crc" {
				out["signatureCrc32c"] = "1"
			}
			reply(w, 200, out)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	account, _ := json.Marshal(map[string]string{
		"type": "service_account", "project_id": "p", "client_email": "test@p.invalid",
		"private_key": accountKey(), "token_uri": server.URL + "/token",
	})
	file := filepath.Join(t.TempDir(), "account.json")
	check(t, os.WriteFile(file, account, 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	t.Setenv("GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED", "false")
	t.Setenv("GOOGLE_API_USE_CLIENT_CERTIFICATE", "false")
	t.Setenv("EXPERIMENTAL_GOOGLE_API_USE_S2A", "false")
	f.uri = "gcpkms://" + googleName + "?endpoint=" + server.URL
	return f
}

const awsARN = "arn:aws:kms:eu-west-1:111122223333:key/0b1c2d3e-0000-4000-8000-000000000001"

func fakeAWS(t *testing.T, key crypto.Signer) *fakeKMS {
	f := &fakeKMS{key: key, faults: make(chan string, 10)}
	spec, algorithm, messageType := "ECC_NIST_P256", "ECDSA_SHA_256", "DIGEST"
	if isEd25519(key.Public()) {
		spec, algorithm, messageType = "ECC_NIST_EDWARDS25519", "ED25519_SHA_512", "RAW"
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, kind string) { reply(w, status, map[string]any{"__type": kind, "message": kind}) }
		var in struct {
			KeyID, MessageType, SigningAlgorithm string
			Message                              []byte
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &in)
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/kms/aws4_request") {
			refuse(400, "InvalidSignatureException")
			return
		}
		if r.Header.Get("X-Amz-Target") == "TrentService.GetPublicKey" {
			f.reads.Add(1)
			der, _ := x509.MarshalPKIXPublicKey(key.Public())
			reply(w, 200, map[string]any{"KeyId": awsARN, "PublicKey": der, "KeySpec": spec, "KeyUsage": "SIGN_VERIFY"})
			return
		}
		switch fault := f.begin(r); {
		case fault == "throttle":
			refuse(400, "ThrottlingException")
		case fault == "broken":
			refuse(500, "KMSInternalException")
		case fault == "denied":
			refuse(400, "AccessDeniedException")
		case in.KeyID != awsARN || in.MessageType != messageType || in.SigningAlgorithm != algorithm:
			refuse(400, "ValidationException")
		default:
			reply(w, 200, map[string]any{"KeyId": awsARN, "Signature": f.signature(in.Message, fault), "SigningAlgorithm": algorithm})
		}
	}))
	t.Cleanup(server.Close)

	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "",
		"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none, "AWS_DEFAULTS_MODE": "legacy",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL, "AWS_ENDPOINT_URL": server.URL,
	} {
		t.Setenv(name, value)
	}
	f.uri = "awskms://alias/proviso?region=eu-west-1&endpoint=" + server.URL
	return f
}
