package keys

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"google.golang.org/api/cloudkms/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
)

var googleVersion = regexp.MustCompile(`^projects/[^/]+/locations/[^/]+/keyRings/[^/]+/cryptoKeys/[^/]+/cryptoKeyVersions/\d+$`)

var errCorrupted = transient{errors.New("a checksum (CRC32C) shows that data was corrupted on the way")}

// googleKey is one key version in Google Cloud KMS. The REST client is used
// for its size: the gRPC one brings IAM, long-running operations and xDS.
type googleKey struct {
	versions *cloudkms.ProjectsLocationsKeyRingsCryptoKeysCryptoKeyVersionsService
	name     string
	ed25519  bool
}

func openGoogle(ctx context.Context, l location) (*remote, error) {
	if !googleVersion.MatchString(l.path) {
		return nil, errors.New("name one key version: gcpkms://projects/P/locations/L/keyRings/R/cryptoKeys/K/cryptoKeyVersions/1")
	}
	protection := strings.ToUpper(l.options["protection"])
	if protection != "" && protection != "HSM" {
		return nil, errors.New("protection can only be hsm")
	}
	options := []option.ClientOption{option.WithScopes(cloudkms.CloudkmsScope), option.WithTelemetryDisabled()}
	if endpoint := l.options["endpoint"]; endpoint != "" {
		options = append(options, option.WithEndpoint(endpoint))
	}
	client, err := cloudkms.NewService(context.WithoutCancel(ctx), options...) // it refreshes tokens under this context
	if err != nil {
		return nil, err
	}
	key := &googleKey{versions: client.Projects.Locations.KeyRings.CryptoKeys.CryptoKeyVersions, name: l.path}
	reply, err := key.versions.GetPublicKey(key.name).Context(ctx).Do()
	switch {
	case err != nil:
		return nil, googleError(err)
	case reply.PemCrc32c != checksum([]byte(reply.Pem)):
		return nil, errCorrupted
	case reply.Algorithm != "EC_SIGN_P256_SHA256" && reply.Algorithm != "EC_SIGN_ED25519":
		return nil, fmt.Errorf("the key's algorithm is %s: use EC_SIGN_P256_SHA256 or EC_SIGN_ED25519", reply.Algorithm)
	case !strings.HasPrefix(reply.ProtectionLevel, protection): // HSM_SINGLE_TENANT counts
		return nil, fmt.Errorf("the key's protection level is %s, and the URI asks for HSM", reply.ProtectionLevel)
	}
	public, err := parse([]byte(reply.Pem))
	if err != nil {
		return nil, err
	}
	key.ed25519 = isEd25519(public)
	return &remote{public: public, sign: key.sign}, nil
}

func (k *googleKey) sign(ctx context.Context, data []byte) ([]byte, error) {
	encoded := base64.StdEncoding.EncodeToString(data)
	// A checksum of zero is a checksum, and would be left out as empty.
	request := &cloudkms.AsymmetricSignRequest{
		Digest: &cloudkms.Digest{Sha256: encoded}, DigestCrc32c: checksum(data), ForceSendFields: []string{"DigestCrc32c"},
	}
	if k.ed25519 {
		request = &cloudkms.AsymmetricSignRequest{Data: encoded, DataCrc32c: checksum(data), ForceSendFields: []string{"DataCrc32c"}}
	}
	reply, err := k.versions.AsymmetricSign(k.name, request).Context(ctx).Do()
	if err != nil {
		return nil, googleError(err)
	}
	signature, err := base64.StdEncoding.DecodeString(reply.Signature)
	if err != nil || reply.SignatureCrc32c != checksum(signature) || !reply.VerifiedDataCrc32c && !reply.VerifiedDigestCrc32c {
		return nil, errCorrupted
	}
	return signature, nil
}

func checksum(data []byte) int64 {
	return int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func googleError(err error) error {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return classify(err, reply.Code)
	}
	return classify(err, 0)
}
