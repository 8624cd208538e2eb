package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Export is one place to which the log is copied.
type Export struct {
	Folder          string        `json:"folder" path:"true" doc:"A folder, whose files are written once."`
	Bucket          string        `json:"bucket" doc:"An S3-compatible bucket, as s3://NAME/PREFIX?region=REGION&endpoint=URL."`
	Lines           string        `json:"lines" path:"true" doc:"A file to which JSON lines are appended, for a SIEM."`
	AccessKeyID     string        `json:"access_key_id" doc:"For a bucket. Default: AWS's usual sources of credentials."`
	SecretAccessKey string        `json:"secret_access_key" doc:"Goes with access_key_id."`
	Payloads        bool          `json:"payloads" doc:"Also export inputs, facts, results and policies, which can then not be erased."`
	Every           time.Duration `json:"every" doc:"How often to export, and to check the database against the export. Default: 10s."`
	Optional        bool          `json:"optional" doc:"Let writes start while this folder or bucket cannot be read. By default they wait for the first check."`
}

func (e *Export) check(_ *Config, at Place) {
	e.Every = cmp.Or(e.Every, 10*time.Second)
	given := slices.DeleteFunc([]string{"folder", "bucket", "lines"}, func(key string) bool {
		unread := slices.ContainsFunc(at.report.unread, func(path []string) bool { return slices.Equal(path, at.Key(key).path()) })
		return !unread && map[string]string{"folder": e.Folder, "bucket": e.Bucket, "lines": e.Lines}[key] == ""
	})
	if len(given) != 1 {
		at.Errorf("an export has exactly one of folder, bucket and lines; this has %d", len(given))
	}
	if _, err := ParseBucket(e.Bucket); e.Bucket != "" && err != nil {
		at.Key("bucket").Errorf("%v", err)
	}
	if e.AccessKeyID != "" && e.SecretAccessKey == "" {
		at.Key("secret_access_key").Errorf("access_key_id needs its secret; give both or neither")
	} else if e.AccessKeyID == "" && e.SecretAccessKey != "" {
		at.Key("access_key_id").Errorf("secret_access_key needs its id; give both or neither")
	}
}

// A Bucket is a place in an S3-compatible store.
type Bucket struct{ Name, Prefix, Region, Endpoint string }

// ParseBucket reads s3://NAME/PREFIX?region=REGION&endpoint=URL. Its error
// leaves out the text, in which someone may have put a secret.
func ParseBucket(text string) (Bucket, error) {
	invalid := &Error{Message: "expected s3://NAME/PREFIX, with no other options than ?region=REGION&endpoint=https://HOST"}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil || u.Port() != "" {
		return Bucket{}, invalid
	}
	options, err := url.ParseQuery(u.RawQuery)
	b := Bucket{u.Host, strings.Trim(u.Path, "/"), options.Get("region"), strings.TrimSuffix(options.Get("endpoint"), "/")}
	options.Del("region")
	options.Del("endpoint")
	endpoint, unfit := url.Parse(cmp.Or(b.Endpoint, "https://default"))
	if err != nil || len(options) > 0 || unfit != nil || endpoint.Host == "" || endpoint.User != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return Bucket{}, invalid
	}
	return b, nil
}
