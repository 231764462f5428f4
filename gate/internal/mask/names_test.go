package mask_test

import (
	"os"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/internal/mask"
)

func TestClassifiesRealColumns(t *testing.T) {
	for _, file := range []string{"columns.txt", "applications.txt", "businesses.txt"} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		_, lists, _ := strings.Cut(string(data), "[personal]")
		personal, harmless, _ := strings.Cut(lists, "[harmless]")
		for want, list := range map[bool]string{true: personal, false: harmless} {
			columns := strings.Fields(list)
			if len(columns) != 60 {
				t.Errorf("%s has %d columns for sensitive = %t, want 60", file, len(columns), want)
			}
			var wrong []string
			for _, column := range columns {
				table, name, _ := strings.Cut(column, ".")
				if got := mask.Classify(name, mask.Context{Parents: []string{table}}); got.Sensitive != want {
					wrong = append(wrong, column)
				}
			}
			t.Logf("%s, sensitive = %t: wrong about %q", file, want, wrong)
			if len(wrong)*20 > len(columns) {
				t.Errorf("%s, sensitive = %t: less than 95%% are right", file, want)
			}
		}
	}
}

func TestSpellingDoesNotMatter(t *testing.T) {
	for reason, names := range map[string][]string{
		"a date or place of birth": {"date_of_birth", "DateOfBirth", "dateofbirth", "Birth Date", "D.O.B.", "birth-dt"},
		"a password or its hash": {
			"dbPass", "DB_PASS", "dbpass", "PGPASSWORD", "Password Hash", "pwhash", "userPwd2",
		},
		"a person's name":       {"Prénom", "FIRSTNAME", "Customer's name", "name of patient", "owner.name"},
		"a person's pay":        {"Annual Salary", "Salary (EUR)", "salary_usd"},
		"a bank or card number": {"Account #", "accountno", "IBANNumber"},
	} {
		for _, name := range names {
			got := mask.Classify(name, mask.Context{})
			if got.Reason != "named like "+reason || got.Secret != strings.Contains(reason, "password") {
				t.Errorf("%s gave %+v, want %s", name, got, reason)
			}
		}
	}
}

func TestSiblingsSayWhoseNameItIs(t *testing.T) {
	for siblings, want := range map[string]bool{"id name email": true, "name age": true, "id name price": false} {
		context := mask.Context{Parents: []string{"t1"}, Siblings: strings.Fields(siblings)}
		if got := mask.Classify("name", context); got.Sensitive != want {
			t.Errorf("beside %s: got %+v", siblings, got)
		}
	}
	if mask.Classify("name", mask.Context{Parents: []string{"stores"}, Siblings: []string{"phone"}}).Sensitive {
		t.Error("a store with a phone was taken for a person")
	}
}

func TestKeyValue(t *testing.T) {
	for columns, want := range map[string][2]int{
		"key value": {0, 1}, "umeta_id user_id meta_key meta_value": {2, 3}, "Value OptionName": {1, 0},
		"name setting_key val": {1, 2},
	} {
		if key, value, ok := mask.KeyValue(strings.Fields(columns)); !ok || [2]int{key, value} != want {
			t.Errorf("%s gave %d, %d, %t", columns, key, value, ok)
		}
	}
	if _, _, ok := mask.KeyValue([]string{"id", "name", "price"}); ok {
		t.Error("a table with no column of values was taken for one of settings")
	}
}
