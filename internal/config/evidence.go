package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/schema"
)

// EvidenceSettings are the top-level keys for exporting and reconciling the log.
type EvidenceSettings struct {
	Exports   map[string]*Export    `json:"exports" env:"exports" doc:"Places out of the database's reach, to which the log is copied as it grows."`
	Reconcile map[string]*Reconcile `json:"reconcile" doc:"Comparisons of a target's own records with the log."`
}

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

// Reconcile compares a target's records with the writes of one capability.
type Reconcile struct {
	Capability string `json:"capability" required:"true" doc:"The write whose effects the records are."`

	From    string            `json:"from" doc:"A read capability, on any kind of upstream, that lists the records."`
	With    jsontext.Value    `json:"with" doc:"Its input."`
	Records string            `json:"records" doc:"The path of the list in its result. Default: the result itself."`
	Next    map[string]string `json:"next" doc:"For paging: input fields, each with the path of its next value, under result or last (the page's last record)."`

	CSV         string `json:"csv" path:"true" doc:"A CSV file of records, in place of from."`
	DecimalMark string `json:"decimal_mark" enum:"point,comma" doc:"Settles whether 1,234 is a thousand or one."`

	Match      map[string]string `json:"match" required:"true" doc:"Fields of a record that identify its action, each with a path such as action.id or result.id."`
	Compare    map[string]string `json:"compare" doc:"Fields of a record that must equal what was logged, each with a path such as input.cents."`
	Decimals   map[string]int    `json:"decimals" doc:"Fields that are in major units where the log has minor ones, each with its number of decimals."`
	Time       string            `json:"time" doc:"The field that dates a record."`
	TimeFormat string            `json:"time_format" doc:"Its form, such as DD/MM/YYYY hh:mm. Default: ISO 8601, or seconds since 1970."`
	Within     time.Duration     `json:"within" doc:"How far back to look. Default: to the start of the log."`
	Grace      time.Duration     `json:"grace" doc:"How long a record may take to appear."`
	Every      time.Duration     `json:"every" doc:"Have the gateway compare this often."`
}

func (s *EvidenceSettings) checkEvidence(c *Config, at Place) {
	checkEach(c, s.Exports, at.Key("exports"))
	checkEach(c, s.Reconcile, at.Key("reconcile"))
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

// loggedPath is what a record's field can be compared with.
var loggedPath = regexp.MustCompile(`^((action|agent|user)\.id|amount|resource|(input|result|facts)\..+)$`)

func (r *Reconcile) check(c *Config, at Place) {
	kind := func(key, name, want string) {
		if found := c.Capabilities[name]; found == nil {
			at.Key(key).Errorf("there is no capability %s; %s", schema.Quote(name), schema.Suggest(name, schema.Keys(c.Capabilities)))
		} else if found.Kind != want {
			at.Key(key).Errorf("%s is a %s; name a %s", name, found.Kind, want)
		}
	}
	kind("capability", r.Capability, "write")
	if r.From != "" {
		kind("from", r.From, "read")
	}
	if r.From != "" && r.CSV != "" {
		at.Errorf("the records come from a read or from a file; keep one of from and csv")
	} else if r.From == "" && r.CSV == "" && r.Every != 0 {
		at.Key("every").Errorf("a timer needs a source; add from or csv")
	}
	if r.Match != nil && len(r.Match) == 0 {
		at.Key("match").Errorf("name a field that identifies a record's action, as in {key: action.id}")
	}
	for key, fields := range map[string]map[string]string{"match": r.Match, "compare": r.Compare} {
		for field, path := range fields {
			if !loggedPath.MatchString(path) {
				at.Key(key).Key(field).Errorf("expected action.id, agent.id, user.id, amount, resource, or a path under input, result or facts")
			}
		}
	}
	for field, path := range r.Next {
		if !strings.HasPrefix(path, "result.") && !strings.HasPrefix(path, "last.") {
			at.Key("next").Key(field).Errorf("expected a path under result or last, such as result.next_cursor or last.id")
		}
	}
	for field, n := range r.Decimals {
		if r.Match[field]+r.Compare[field] == "" || n < 0 || n > 18 {
			at.Key("decimals").Key(field).Errorf("expected a field under match or compare, with 0 to 18 decimals")
		}
	}
}

// UseExports is the use of the commands that read or write an export. UseAll includes it.
const UseExports Use = 1 << 8

func init() { uses["exports"] = UseExports }
