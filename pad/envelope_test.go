package pad_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/pad"
)

const envelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

func edited(old, replacement string) string { return strings.Replace(envelope, old, replacement, 1) }

func with(field string) string { return edited("null}", "null,"+field+"}") }

func nested(levels int) string {
	return with(`"x":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1))
}

var envelopeCases = map[string]string{
	envelope:                    "",
	" \r\n" + envelope + "\n\n": "",
	edited(`"t"`, `" "`):        "",
	edited(`"t"`, `"\ud800"`):   "",
	edited("null", "-1"):        "",
	edited("null", "1e999"):     "",
	edited(`[],"artifacts":[]`, `[""],"artifacts":[{},{"a":[1,"b"]}]`): "",
	edited("schema", `sch\u0065ma`):                                    "",
	with(`"allowed_paths":null`):                                       "",
	with(`"allowed_paths":["../x"]`):                                   "",
	with(`"Task_ID":1,"x":{"task_id":1}`):                              "",
	nested(100):                                                        "",

	"":                          "payload must be JSON",
	"\ufeff" + envelope:         "payload must be JSON: it starts with a byte order mark",
	edited(`"t"`, "\"\xff\""):   "payload must be JSON: it is not UTF-8",
	envelope + "{}":             "payload must be JSON: text follows",
	edited("null", "NaN"):       "payload must be JSON",
	with(`"task_id":"u"`):       "payload must be JSON: jsontext: duplicate",
	with(`"x":{"a":1,"a":1}`):   "payload must be JSON: jsontext: duplicate",
	nested(101):                 "payload must be JSON: it nests deeper than 100 levels",
	strings.Repeat("[", 60000):  "payload must be JSON: it nests deeper than 100 levels",
	"[" + envelope + "]":        "payload must be a JSON object",
	"null":                      "payload must be a JSON object",
	edited("v1", "v2"):          "schema must be 'locker.handoff.v1'",
	edited("schema", "Schema"):  "schema must be 'locker.handoff.v1'",
	edited("task_id", "TASK"):   "missing required field 'task_id'",
	edited("budget_usd", "b"):   "missing required field 'budget_usd'",
	edited(`"a"`, `""`):         "field 'from_agent' has an invalid type/value",
	edited(`"b"`, `1`):          "field 'to_agent' has an invalid type/value",
	edited("[]", "null"):        "field 'constraints' has an invalid type/value",
	edited("[]", `["a",null]`):  "field 'constraints' has an invalid type/value",
	edited("[]", `{"a":"b"}`):   "field 'constraints' has an invalid type/value",
	edited(`[],"b`, `[[]],"b`):  "field 'artifacts' has an invalid type/value",
	edited("null", "true"):      "field 'budget_usd' has an invalid type/value",
	edited("null", `"1"`):       "field 'budget_usd' has an invalid type/value",
	with(`"allowed_paths":"a"`): "field 'allowed_paths' has an invalid type/value (expected list[str] or null)",
}

func TestCheckEnvelope(t *testing.T) {
	for payload, want := range envelopeCases {
		err := pad.CheckEnvelope([]byte(payload))
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.150q: got %v, want %q", payload, err, want)
		}
	}
}

func FuzzCheckEnvelope(f *testing.F) {
	for payload := range envelopeCases {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if pad.CheckEnvelope(payload) != nil {
			return
		}
		var fields map[string]json.RawMessage
		var constraints []string
		if json.Unmarshal(payload, &fields) != nil || json.Unmarshal(fields["constraints"], &constraints) != nil ||
			len(fields["task_id"]) < 3 {
			t.Fatalf("accepted %q", payload)
		}
	})
}
