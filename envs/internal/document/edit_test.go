package document

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
)

func TestReplaceChangesOnlyTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"[p]\nk\t=  1   # gain\n":                         "[p]\nk\t=  [7]   # gain\n",
		"[q]\nk = 1\n[ 'p' ]\n\"k\" = '''a\n# b'''":       "[q]\nk = 1\n[ 'p' ]\n\"k\" = [7]",
		"p = { j = { k = 1 }, k = \"=\" } # \xb0C\n":      "p = { j = { k = 1 }, k = [7] } # \xb0C\n",
		"\ufeffp . k=1\n":                                 "p . k=[7]\n",
		"\xff\xfep\x00.\x00k\x00=\x001\x00":               "p.k=[7]",
		"[p]\r\n  k = [ # a\r\n [1], # b\r\n] # c\r\n":    "[p]\r\n  # a\r\n  # b\r\n  k = [7] # c\r\n",
		"p = { s = '''\n''', k = [ # a\n1] }\n[z]\nk = 1": "# a\np = { s = '''\n''', k = [7] }\n[z]\nk = 1",
	} {
		if got, err := Replace([]byte(text), []string{"p", "k"}, "[7]"); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for _, c := range [][2]string{{"[p]\nj = 1", "1"}, {"[[p]]\nk = 1", "1"}, {"[p.k]\nj = 1", "1"}, {"p.k = ", "1"}, {"p.k = 1", "1\nj = 2"}, {"p = {k = 1}", "1 # c"}} {
		if got, err := Replace([]byte(c[0]), []string{"p", "k"}, c[1]); !errors.Is(err, fault.ErrInput) {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func TestWithoutKeepsWhatFollows(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\n\n[f] # x\n# x\nk = [\n1] # x\n\n# x\n[[f.n]]\nw = 1\n\n# mine\n[g]\nf = 1\n[f.z]\nk = 1": "a = 1\n\n# mine\n[g]\nf = 1\n",
		"# mine\r\nf.a = 1\r\n# too\r\n'f'.b = {c = 1}\r\ng = 2\r\n":                                      "# mine\r\n# too\r\ng = 2\r\n",
		"[fit]\ns = '''\n[f]\n'''\n\n": "[fit]\ns = '''\n[f]\n'''\n\n",
	} {
		if got, err := Without([]byte(text), "f"); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

// randomDocument may be invalid. Each of its comments has a number of its own.
func randomDocument(random *rand.Rand) string {
	pick := func(choices string) string {
		list := strings.Split(choices, "|")
		return list[random.IntN(len(list))]
	}
	text := ""
	for range 1 + random.IntN(6) {
		key := pick(`a|b|c|"a"|'b.c'|a.a|a . b|b.a|c.b.c`)
		value := pick("1|-1.5e3|true|'#s'|\"]\\\"\"|'''\n[a]\n'''|[]|[@\n1, @\n@\n[2 @\n], @\n]|[{a = 1}]|{}|{a.b = 1, c = [@\n2]}|{@\na = {b = 1}, @\nc = 2 @\n}")
		text += pick("| |\n|@\n") + pick("["+key+"]|[["+key+"]]|"+key+" = "+value+"|"+key+"="+value) + pick("| @") + "\n"
	}
	for n := 0; strings.Contains(text, "@"); n++ {
		text = strings.Replace(text, "@", fmt.Sprintf("# note %d.", n), 1)
	}
	return strings.ReplaceAll(text, "\n", pick("\n|\r\n"))
}

func TestEditsChangeNothingElse(t *testing.T) {
	random, edits := rand.New(rand.NewPCG(5, 6)), 0
	comments := func(text string) []string {
		return slices.Sorted(slices.Values(notes.FindAllString(text, -1)))
	}
	for range 3000 {
		text := randomDocument(random)
		root, err := Parse([]byte(text))
		if err != nil {
			continue
		}
		same := func(edited []byte, err error, want any) {
			t.Helper()
			got, parseErr := Parse(edited)
			mixed := strings.Contains(text, "\r") && strings.Count(string(edited), "\r\n") != strings.Count(string(edited), "\n")
			if err != nil || parseErr != nil || mixed || !reflect.DeepEqual(plain(got), want) {
				t.Fatalf("%s\nbecame\n%s\n%v, %v, want %v", text, edited, err, parseErr, want)
			}
		}
		want := plain(root).(map[string]any)
		delete(want, "a")
		edited, err := Without([]byte(text), "a")
		same(edited, err, want)

		var path []string
		for table := root; len(table.Keys) > 0; {
			key := table.Keys[random.IntN(len(table.Keys))]
			path = append(path, key)
			if inner, ok := table.Items[key].Value.(*Table); ok && (inner.origin != inline || random.IntN(2) == 0) {
				table = inner
				continue
			}
			if !table.arrays[key] {
				table.Items[key], edits = Item{Value: []any{int64(7)}}, edits+1
				edited, err := Replace([]byte(text), path, "[\n7]")
				if same(edited, err, plain(root)); !slices.Equal(comments(string(edited)), comments(text)) {
					t.Fatalf("%s\nlost a comment in\n%s", text, edited)
				}
			}
			break
		}
	}
	if edits < 500 {
		t.Errorf("only %d values were replaced", edits)
	}
}

var notes = regexp.MustCompile(`# note \d+\.`)
