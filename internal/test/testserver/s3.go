//go:build unix

package testserver

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// S3 serves one bucket with these objects, and returns its endpoint. It takes only
// reads that are signed for us-east-1 with the key "gate" and this secret.
func S3(t testing.TB, bucket, secret string, objects map[string]string) (endpoint string) {
	store := s3mem.New()
	if err := store.CreateBucket(bucket); err != nil {
		t.Fatal(err)
	}
	for key, content := range objects {
		headers := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
		if _, err := store.PutObject(bucket, key, headers, strings.NewReader(content), int64(len(content)),
			nil); err != nil {
			t.Fatal(err)
		}
	}
	handler := gofakes3.New(store).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			t.Errorf("the bucket got a %s request", r.Method)
		case !isSigned(r, secret):
			http.Error(w, "<Error><Code>SignatureDoesNotMatch</Code></Error>", http.StatusForbidden)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]+)`)

// isSigned signs the request again, since gofakes3 checks no signatures.
func isSigned(r *http.Request, secret string) bool {
	names := signedHeaders.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if names == nil || err != nil {
		return false
	}
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(names[1], ";") {
		for _, value := range r.Header.Values(name) {
			again.Header.Add(name, value)
		}
	}
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	err = signer.SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "gate", SecretAccessKey: secret}, again,
		r.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", at)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}
