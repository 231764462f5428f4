package model

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestFlagsSurviveTheSettingsFile(t *testing.T) {
	var typed, s Settings
	flags := pflag.NewFlagSet("init", pflag.ContinueOnError)
	typed.Bind(flags)
	must(t, flags.Parse([]string{"--price", "big=4,4", "--price", "Big*= $2, 2", "--price", "*=1,1",
		"--price", "big-2*=9,9", "--price", "big-2*=3,3",
		"--model-endpoint", "openai=http://127.0.0.1:1/api/", "--model-key-env", "openai=MINE"}))
	saved, err := json.Marshal(typed)
	must(t, err)
	must(t, json.Unmarshal(saved, &s))
	for model, want := range map[string]float64{"vendor/small": 1, "BIG-1": 2, "big-2.5": 3, "big": 4} {
		if price, _ := priceList(s.Prices).find(model); price.input != want || price.cacheWrite != 2*want {
			t.Errorf("%s: %+v", model, price)
		}
	}
	proxy, err := New(s, "", func(name string) string { return map[string]string{"MINE": "secret\n"}[name] })
	must(t, err)
	want := []string{"OPENAI_BASE_URL=http://relay/model/openai/v1", "OPENAI_API_KEY=" + dummyKey}
	got := proxy.Environment("http://relay/model")
	if !slices.Equal(got, want) || proxy.accounts[0].endpoint != "http://127.0.0.1:1/api" || proxy.CanPrice() != nil {
		t.Errorf("%v, %+v", got, proxy.accounts)
	}
}

func TestFaultySettingsNameTheNextStep(t *testing.T) {
	for _, text := range []string{"", "m", "m=1", "=1,2", "m=1,2,3", "m=-1,2", "m=NaN,1", "m=1,Inf", "[=1,1"} {
		if _, err := ParsePrice(text); err == nil || !strings.Contains(err.Error(), "MODEL=INPUT,OUTPUT") {
			t.Errorf("%q: %v", text, err)
		}
	}
	for want, variables := range map[string]map[string]string{
		"set ANTHROPIC_API_KEY":      {},
		"line break":                 {"ANTHROPIC_API_KEY": "sec\nret"},
		"correct ANTHROPIC_BASE_URL": {"ANTHROPIC_API_KEY": "secret", "ANTHROPIC_BASE_URL": "https://u:secret@a.test"},
		"--price":                    {"ANTHROPIC_AUTH_TOKEN": "secret"},
	} {
		proxy, err := New(Settings{}, Anthropic, func(name string) string { return variables[name] })
		if err == nil {
			err = proxy.CanPrice()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzPrice(f *testing.F) {
	f.Add("m*=1,2.5,0,1e6")
	f.Fuzz(func(t *testing.T, text string) {
		price, err := ParsePrice(text)
		if err == nil && price.worst().cost(usage{input: 1 << 40}) < price.cost(usage{cacheWrite: 1 << 40}) {
			t.Fatalf("%q: the worst case is not the worst", text)
		}
	})
}
