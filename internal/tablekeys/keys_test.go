package tablekeys

import (
	"fmt"
	"strings"
	"testing"
)

// read takes keys as they are typed: KEY=VALUE, with spaces between them.
func read(text, typed string, trials bool) (string, error) {
	var keys Keys
	keys.Trials = trials
	for pair := range strings.FieldsSeq(typed) {
		key, value, _ := strings.Cut(pair, "=")
		if err := keys.Set(key, Value(value)); err != nil {
			return "", err
		}
	}
	table, err := keys.Parse("t.csv", []byte(text))
	if err != nil {
		return "", err
	}
	values, _, err := keys.Select(table)
	return fmt.Sprint(values), err
}

func TestEachKeySettlesWhatARefusalNamesItFor(t *testing.T) {
	const holes = "v,w\nNA,1\n2,1\n,\n-999,1\n8,1\n,1\n"
	for _, c := range [][4]string{
		{"v\n1,250\n", "decimal", "decimal=,", "[1.25]"},
		{"v\n1,250\n", "decimal", "decimal=.", "[1250]"},
		{"t;v\n0;1,250\n", "decimal", `decimal="."`, "[0 1250]"},
		{"m;v\n01.2031;1,250\n", "decimal", "decimal=,", "[1.25]"},
		{"1,5\n2,5\n", "decimal", "decimal=.", "[1 5 2 5]"},
		{"1,5\n2,5\n", "decimal", "decimal=,", "[1.5 2.5]"},
		{"0\n4.5\n", "skip = 1", "skip=1", "[4.5]"},
		{"0\n4.5\n", "skip = 0", "skip=0", "[0 4.5]"},
		{"t,v\nSum,3\n0,1\n1,2\nMean,1.5\n", "skip = [2]", "skip=[2,5]", "[0 1 1 2]"},
		{"what,v\nMean wind,3\nGust,5\n", "skip = []", "skip=[]", "[3 5]"},
		{"t,v\nseconds,litres\n0,1\n", "skip = [2]", "skip=[2] columns=v", "[1]"},
		{"a,b,c\n1,2 kg,3\n", "columns", "columns=c,a", "[3 1]"},
		{"a,b,c\n1,2 kg,3\n", "columns", `columns=["c",0]`, "[3 1]"},
		{",v\n7,1\n3,2\n", "columns", "columns=[v]", "[1 2]"},
		{"v\n1\n\n-999\n", "missing", "missing=none", "[1 -999]"},
		{"v\n1\n\n\n4\n", "missing", "missing=interpolate", "[1 2 3 4]"},
		{"t,v\n0,1\n1,2\n\n4,5\n5,6\n", "missing", "missing=interpolate columns=v", "[1 2 3 4 5 6]"},
		{"t,v\n0,1\n1,2\n\n\n\n3,4\n4,5\n", "missing", "missing=interpolate columns=v", "[1 2 3 4 5]"},
		{"v\n1\nerr\n-7.0\n", "missing", "missing=[err,-7,zero]", "[1 0 0]"},
		{holes, "missing", "columns=v missing=hold", "[2 2 2 2 8 8]"},
		{holes, "missing", "missing=interpolate", "[2 1 2 1 4 1 6 1 8 1 8 1]"},
	} {
		if _, err := read(c[0], "", false); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q: got %v, want a refusal that names %s", c[0], err, c[1])
		}
		if got, err := read(c[0], c[2], false); got != c[3] {
			t.Errorf("%q with %s: got %s, %v", c[0], c[2], got, err)
		}
	}
}

func TestKeysThatDoNotFitAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"v\n1\n", "decimal=;", `it takes "." or ","`},
		{"v\n1\n", "skip=-1", "it takes a count"},
		{"v\n1\n", "columns=[]", "it takes a list"},
		{"v\n1\n", "colums=v", `did you mean "columns"`},
		{"v\n1\n", "columns=3", "places from 0 to 0"},
		{"v\n1.5\n", "decimal=,", "no"},
		{"v\n1\n0\n", "missing=0", `line 3, v: "0" stands for a missing value`},
		{"v\n-999\n-999\n", "missing=hold", "every value"},
	} {
		if got, err := read(c[0], c[1], false); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %s, %v", c[1], got, err)
		}
	}
}

func TestNoTrialIsDroppedOrFilledIn(t *testing.T) {
	for _, text := range []string{"a,b\n1,0\n2,0\n,\n", "a,b\n,\n1,0\n2,0\n", "a,b\n1,0\n\n2,0\n3,0\n", "a,b\n1,0\n2,\n",
		"a,b\n1,0\n2,0\naborted\n", "a,b\nFAIL,FAIL\n\na,b\n1,0\n2,0\n", "run,a,b\nr1,,\nr2,1,0\nr3,2,0\n"} {
		for _, typed := range []string{"", "missing=none", "missing=zero"} {
			if got, err := read(text, "columns=a,b "+typed, true); err == nil || !strings.Contains(err.Error(), "evidence too") {
				t.Errorf("%q with %q: got %s, %v", text, typed, got, err)
			}
		}
	}
}

func TestATrialIsNotTakenForAHeaderOrANote(t *testing.T) {
	for text, want := range map[string]string{
		"FAIL,FAIL\n1,0\n2,0\n":                           "line 1 could be a header or a trial",
		"aborted\n1,0.5\n2,0.5\n":                         "line 1 could be a header or a trial",
		"a,b,note\n1,0,\"5 inch\n,,aborted\"\n2,0,fine\n": "opens a quotation mark",
	} {
		if got, err := read(text, "columns=0,1", true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}
