package tag_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

func wantInvalid(t *testing.T, text string, err error, says string) {
	t.Helper()
	if !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), says) {
		t.Errorf("%s: got %v, want an error that says %q", text, err, says)
	}
}

func TestFieldTags(t *testing.T) {
	for text, want := range map[string]tag.Field{
		"":                                 {},
		"-":                                {Skip: true},
		"key, auto, name = číslo":          {Key: true, Auto: true, Name: "číslo"},
		"ref=users,ondelete=unlink,unique": {Ref: "users", OnDelete: tag.Unlink, Unique: true},
		"backref=Owner,order=-At,limit=3":  {Backref: "Owner", Order: "-At", Limit: 3},
		"created,index":                    {Created: true, Index: true},
		"updated":                          {Updated: true},
		"expires,index":                    {Expires: true, Index: true},
	} {
		if got, err := tag.ParseField(text); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestBadFieldTagsSayWhatIsWrong(t *testing.T) {
	for text, says := range map[string]string{
		"uniqe":                 "did you mean unique?",
		"key,":                  "unknown tag",
		"entity=users":          "unknown tag",
		"key,key":               "repeated",
		"name=a,name=b":         "repeated",
		"ref":                   "needs a value",
		"index=A+B":             "takes no value",
		"auto":                  "needs tag key",
		"ondelete=cascade":      "needs tag ref",
		"index,unique":          "contradict",
		"created,updated":       "contradict",
		"key,created":           "contradict",
		"changes":               "unknown tag",
		"-,index":               "contradict",
		"join=A,ref=b":          "contradict",
		"key,version":           "contradict",
		"ref=a,ondelete=ignore": "restrict, cascade or unlink",
		"backref=A,limit=0":     "above 0",
		"name=a.b":              "use letters",
		"name=$unknown":         "use letters",
		"ref=a/b":               "entity name",
	} {
		_, err := tag.ParseField(text)
		wantInvalid(t, text, err, says)
	}
}

func TestEntityTags(t *testing.T) {
	got, err := tag.ParseEntity("entity=users,codec=json,index=A + B,index=B+A,unique=C+D.E")
	want := tag.Entity{Name: "users", Codec: "json", Indexes: []tag.Composite{
		{Fields: []string{"A", "B"}}, {Fields: []string{"B", "A"}}, {Fields: []string{"C", "D.E"}, Unique: true},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, says := range map[string]string{
		"entity=a,entity=b": "repeated", "index=A+B,index=A+B": "repeated", "key": "unknown tag", "entity=": "needs a value",
		"entity=.hidden": "entity name", "entity=" + strings.Repeat("x", 64): "entity name",
	} {
		_, err := tag.ParseEntity(text)
		wantInvalid(t, text, err, says)
	}
}

func TestTheRetentionOfChanges(t *testing.T) {
	for text, want := range map[string]time.Duration{"entity=a": 0, "changes": 7 * 24 * time.Hour, "changes = 1h30m": 90 * time.Minute} {
		if got, err := tag.ParseEntity(text); got.Changes != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got.Changes, err)
		}
	}
	for text, says := range map[string]string{
		"changes=": "as in changes=24h", "changes=7d": "in h, m or s", "changes=0": "from a second", "changes=-1h": "from a second",
		"changes=999999h": "to 100 years", "changes,changes=1h": "repeated", "change": "did you mean changes?",
	} {
		_, err := tag.ParseEntity(text)
		wantInvalid(t, text, err, says)
	}
}

func TestNoTagIsSkippedSilently(t *testing.T) {
	for structTag, says := range map[reflect.StructTag]string{
		`kv:"index" kv:"unique"`: "two kv tags",
		`kv:index`:               "malformed",
		`kv: "index"`:            "malformed",
		`KV:"index"`:             "malformed",
		`json:"a",kv:"index"`:    "malformed",
		`json:a kv:"index"`:      "malformed",
	} {
		_, err := tag.Of(structTag)
		wantInvalid(t, string(structTag), err, says)
	}
	if text, err := tag.Of(`doc:"see kv: the tag" otherkv:"x" kv:"key"`); text != "key" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`kv:"key,auto"`, "entity=a,index=A+B", "backref=A,order=-B,limit=1", "ref=a,ondelete=unlink"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, structErr := tag.Of(reflect.StructTag(text))
		_, entityErr := tag.ParseEntity(text)
		_, fieldErr := tag.ParseField(text)
		for _, err := range []error{structErr, entityErr, fieldErr} {
			if err != nil {
				wantInvalid(t, text, err, "")
			}
		}
	})
}
