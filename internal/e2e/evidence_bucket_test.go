package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/testbed"
)

var bucketKeys = aws.Credentials{AccessKeyID: "test-key", SecretAccessKey: "test-secret"}

// startBucket runs SeaweedFS on loopback, with the bucket "logs" under Object Lock.
func startBucket(bed *testbed.Bed) *url.URL {
	t := bed.T
	if _, err := exec.LookPath("weed"); err != nil {
		t.Skip("needs SeaweedFS: put weed on PATH")
	}
	port := func() string { return strings.TrimPrefix(testbed.FreeAddress(t), "127.0.0.1:") }
	putFile(bed, "s3.json", `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}]}]}`)
	endpoint := &url.URL{Scheme: "http", Host: "127.0.0.1:" + port()}
	args := []string{"server", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=16", "-volume.max=32", "-volume.minFreeSpace=0", "-s3", "-s3.config=" + filepath.Join(bed.Dir, "s3.json"),
		"-s3.port=" + endpoint.Port(), "-s3.port.grpc=" + port(), "-s3.port.iceberg=0"}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+port(), "-"+part+".port.grpc="+port())
	}
	weed := exec.Command("weed", args...)
	weed.Dir = t.TempDir()
	weed.Env = append(weed.Environ(), "TMPDIR="+weed.Dir, "AWS_EC2_METADATA_DISABLED=true")
	bed.Must(weed.Start())
	t.Cleanup(func() { _, _ = weed.Process.Kill(), weed.Wait() })
	testbed.Eventually(t, "SeaweedFS has made the bucket", func() bool {
		const empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
		req, _ := http.NewRequest(http.MethodPut, endpoint.JoinPath("logs").String(), nil)
		req.Header.Set("X-Amz-Content-Sha256", empty)
		req.Header.Set("X-Amz-Bucket-Object-Lock-Enabled", "true")
		bed.Must(v4.NewSigner().SignHTTP(t.Context(), bucketKeys, req, empty, "s3", "us-east-1", time.Now()))
		resp, err := http.DefaultClient.Do(req)
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return endpoint
}

func TestExportToABucket(t *testing.T) {
	bed, ctx := newBed(t), t.Context()
	proxy := httputil.NewSingleHostReverseProxy(startBucket(bed))
	var down, loseReply atomic.Bool
	var overwrites atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case down.Load():
			panic(http.ErrAbortHandler)
		case r.Method == http.MethodPut && loseReply.Swap(false):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			overwrites.Store(-1) // the next read misses it, so the segment is put a second time
			panic(http.ErrAbortHandler)
		case r.Method == http.MethodGet && overwrites.CompareAndSwap(-1, 0):
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	proxy.ModifyResponse = func(resp *http.Response) error {
		if resp.StatusCode == http.StatusPreconditionFailed {
			overwrites.Add(1)
		}
		return nil
	}
	place := "s3://logs/shop+é/gateway?endpoint=" + front.URL
	bed.Set(fmt.Sprintf("exports: {out: {bucket: %q, access_key_id: test-key, secret_access_key: test-secret, every: 50ms}}", place))

	down.Store(true)
	s, agent := bed.Start(), bed.Agent("support-bot", "alice")
	bed.WantProblem(http.StatusServiceUnavailable, "halted")(agent.Submit(ctx, refund("A1", 100)))
	down.Store(false)
	awaitExport(bed, s)

	down.Store(true)
	aDayOfRefunds(bed, agent)
	if metrics := raw(bed, nil, http.MethodGet, "/metrics", "").body; strings.Contains(metrics, `proviso_export_lag_seconds{export="out"} 0`+"\n") {
		t.Errorf("no lag while the bucket is down:\n%s", metrics)
	}
	bed.Must(s.Shutdown(ctx))
	s = bed.Edit("every: 50ms", "every: 50ms, optional: true").Start()
	bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A4", 100)))
	loseReply.Store(true)
	down.Store(false)
	awaitExport(bed, s)
	if overwrites.Load() != 1 {
		t.Errorf("the bucket refused %d second writes of a segment, want 1", overwrites.Load())
	}

	saveJWKS(bed)
	wantExit(bed, 0, "audit verify --against out")
	for secret, want := range map[string]string{"test-secret": "about 5 actions", "wrong": "SignatureDoesNotMatch"} {
		auditor := bed.Command("audit", "verify", "--config", "nowhere.yaml", "--public-key", "jwks.json", "--export", place)
		auditor.Env = append(auditor.Env, "AWS_ACCESS_KEY_ID=test-key", "AWS_SECRET_ACCESS_KEY="+secret, "AWS_EC2_METADATA_DISABLED=true")
		said, _ := auditor.CombinedOutput()
		wantContains(t, string(said), want)
	}
}
