package model

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/shell"
)

// Settings are the owner's choices about models. The zero value works, but cannot enforce a budget.
type Settings struct {
	// In Prices, a model's exact name wins over a pattern, and a longer pattern over a shorter one.
	Prices []Price `json:"prices,omitempty"`
	// Endpoints holds a base URL by provider, in place of the one in the vendor's usual variable.
	Endpoints map[string]string `json:"endpoints,omitempty"`
	// KeyVariables names, by provider, the variable that holds the key.
	KeyVariables map[string]string `json:"key_variables,omitempty"`
	// ProviderTools lets tasks with no budget use what the provider runs, fetches or stores.
	ProviderTools bool `json:"provider_tools,omitempty"`
}

// Bind defines the flags that fill s.
func (s *Settings) Bind(flags *pflag.FlagSet) {
	flags.Var((*priceList)(&s.Prices), "price",
		"a model's dollars per million tokens, as `MODEL=INPUT,OUTPUT[,CACHE_READ,CACHE_WRITE]`; "+
			"MODEL may hold * (repeatable)")
	flags.StringToStringVar(&s.Endpoints, "model-endpoint", s.Endpoints,
		"send a provider's calls elsewhere, as `PROVIDER=URL` (anthropic, openai or gemini)")
	flags.StringToStringVar(&s.KeyVariables, "model-key-env", s.KeyVariables,
		"read a provider's key from another variable, as `PROVIDER=VARIABLE`")
	flags.BoolVar(&s.ProviderTools, "provider-tools", s.ProviderTools,
		"let tasks with no budget use tools that the provider runs, such as web search; these bypass egress")
}

// Price is what the models that match a pattern cost. Its text form is MODEL=INPUT,OUTPUT[,CACHE_READ,CACHE_WRITE],
// in dollars per million tokens.
type Price struct {
	text, pattern                        string
	input, output, cacheRead, cacheWrite float64
}

// maxPrice is a dollar for each token. With it, no cost that a call can reach overflows.
const maxPrice = 1e6

// ParsePrice reads the text form of a price. Cache prices that are left out err on the dear side: a read costs as
// much as input, and a write twice as much.
func ParsePrice(text string) (Price, error) {
	pattern, list, _ := strings.Cut(text, "=")
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	fields := strings.Split(list, ",")
	valid := pattern != "" && doublestar.ValidatePattern(pattern) && (len(fields) == 2 || len(fields) == 4)
	var rates []float64
	for _, field := range fields {
		rate, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(field), "$"), 64)
		valid = valid && err == nil && rate >= 0 && rate <= maxPrice
		rates = append(rates, rate)
	}
	if !valid {
		return Price{}, fmt.Errorf("%q is not a price; write MODEL=INPUT,OUTPUT or "+
			"MODEL=INPUT,OUTPUT,CACHE_READ,CACHE_WRITE in dollars per million tokens, such as 'my-model-*=2.50,10'",
			text)
	}
	rates = append(rates, rates[0], 2*rates[0])
	return Price{text, pattern, rates[0], rates[1], rates[2], rates[3]}, nil
}

// MarshalText implements [encoding.TextMarshaler].
func (p Price) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Price) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePrice(string(text))
	return err
}

// cost prices a call's tokens, rounding up.
func (p Price) cost(used usage) money {
	perMillion := float64(used.input)*p.input + float64(used.output)*p.output +
		float64(used.cacheRead)*p.cacheRead + float64(used.cacheWrite)*p.cacheWrite
	return money(math.Ceil(min(perMillion*(dollar/1e6), maxUSD*dollar)))
}

// worst returns the price at which every input token costs as much as the dearest kind.
func (p Price) worst() Price {
	p.input = max(p.input, p.cacheRead, p.cacheWrite)
	return p
}

type priceList []Price

func (l *priceList) Type() string { return "price" }

func (l *priceList) String() string {
	var texts []string
	for _, price := range *l {
		texts = append(texts, price.text)
	}
	return strings.Join(texts, " ")
}

func (l *priceList) Set(text string) error {
	price, err := ParsePrice(text)
	if err != nil {
		return err
	}
	*l = append(*l, price)
	return nil
}

// find returns the price of the model's exact name, or else of the longest pattern that matches. Of two equal
// patterns the later wins.
func (l priceList) find(model string) (best Price, found bool) {
	// A model's name is no path, so a star must match its slashes too.
	flat := strings.NewReplacer("/", " ")
	model = strings.ToLower(model)
	for _, price := range l {
		closer := price.pattern == model || best.pattern != model && len(price.pattern) >= len(best.pattern)
		if closer && doublestar.MatchUnvalidated(flat.Replace(price.pattern), flat.Replace(model)) {
			best, found = price, true
		}
	}
	return best, found
}

// UnpricedError says that a budget cannot be enforced, because the owner has given no price.
type UnpricedError struct {
	Model string // empty if no model at all has a price
}

func (e *UnpricedError) Error() string {
	subject, pattern := "no model has a price", "MODEL"
	if e.Model != "" {
		subject, pattern = "the model "+e.Model+" has no price", e.Model
	}
	return fmt.Sprintf("%s, so the task's budget cannot be enforced; run `padlock crew init` with --price %s, "+
		"giving the provider's prices in dollars per million tokens",
		subject, shell.Quote(pattern+"=INPUT,OUTPUT,CACHE_READ,CACHE_WRITE"))
}
