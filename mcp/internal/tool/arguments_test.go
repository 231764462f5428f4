package tool

import (
	"encoding/json"
	"strings"
	"testing"
)

func sampleParams() []Param {
	return []Param{
		String("s", ""), String("e", "").OneOf("locked"), Integer("i", "").Range(0, 100),
		Number("n", ""), Boolean("b", ""),
		Array("a", "", String("", "")), Object("o", ""), String("v", "").Verbatim(),
	}
}

var argumentCases = map[string]string{ // to the result, or to a part of the error
	``: `{}`, `null`: `{}`, `{"s":null,"i":"","a":"null"}`: `{}`, `"{\"i\":1}"`: `{"i":1}`,
	`{"s":"","e":" ","b":"None"}`: `{}`, `{"s":" "}`: `{"s":" "}`,
	`{"i":"60"}`: `{"i":60}`, `{"i":6e1}`: `{"i":60}`, `{"n":" 1.50 "}`: `{"n":1.50}`, `{"b":"True"}`: `{"b":true}`,
	`{"s":42}`: `{"s":"42"}`, `{"s":"[1]"}`: `{"s":"[1]"}`, `{"e":"LOCKED"}`: `{"e":"locked"}`,
	`{"a":"[\"x\", 2]"}`: `{"a":["x","2"]}`, `{"a":"x y"}`: `{"a":["x y"]}`, `{"a":[]}`: `{"a":[]}`,
	`{"o":"{\"z\": 1.0}"}`: `{"o":{"z": 1.0}}`, `{"v":{"z": 9007199254740993}}`: `{"v":{"z": 9007199254740993}}`,

	`[]`: "must be a JSON object", `{"S":"x"}`: `no argument "S"`, `{"i":60.5}`: "whole number",
	`{"i":101}`:  "from 0 to 100",
	`{"i":true}`: "must be a number", `{"n":"NaN"}`: "must be a number", `{"b":1}`: "true or false",
	`{"e":"open"}`:   "one of locked",
	`{"s":"\ud800"}`: "lone surrogate", `{"s":{}}`: "must be a string", `{"a":"[\"x\","}`: "JSON array",
	`{"a":[null]}`:               "item 0",
	`{"o":"{\"z\":1},\"s\":{}"}`: "JSON object",
}

func TestArgumentsAreReadLeniently(t *testing.T) {
	for given, want := range argumentCases {
		got, err := normalizeArguments(sampleParams(), json.RawMessage(given))
		if err == nil && string(got) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %s, %v; want %s", given, got, err, want)
		}
	}
}

func FuzzNormalizedArgumentsAreStable(f *testing.F) {
	for given := range argumentCases {
		f.Add(given)
	}
	f.Fuzz(func(t *testing.T, given string) {
		once, err := normalizeArguments(sampleParams(), json.RawMessage(given))
		if err != nil {
			return
		}
		if twice, err := normalizeArguments(sampleParams(), once); err != nil || string(twice) != string(once) {
			t.Errorf("%s gave %s, then %s, %v", given, once, twice, err)
		}
	})
}
