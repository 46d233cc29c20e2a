package main

import (
	"math"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
)

var (
	fencedBlock = regexp.MustCompile("(?s)(.*?)```(\\w+)\n(.*?)```")
	fileName    = regexp.MustCompile("`(\\w+\\.(?:toml|csv|c))`")
	shownNumber = regexp.MustCompile(`\d[\d.,]*(e-?\d+)?`)
)

// TestTutorial follows the page as a reader would. A toml, csv or c block adds to the file that the text
// before it names, an sh block is run, and a text block is the start of what that printed.
func TestTutorial(t *testing.T) {
	testtool.Path(t, "gcc")
	page := strings.ReplaceAll(textOf(t, "../../docs/tutorial.md"), "\r", "")
	t.Chdir(t.TempDir())
	files, printed := map[string]string{}, ""
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch before, language, body := block[1], block[2], block[3]; language {
		case "sh":
			for line := range strings.Lines(body) {
				printed = runTyped(t, strings.Fields(line))
			}
		case "text":
			if !strings.HasPrefix(wordsOf(printed), wordsOf(body)) {
				t.Errorf("the tutorial shows\n%sbut the command printed\n%s", body, printed)
			}
		default:
			name := fileName.FindStringSubmatch(before)[1]
			files[name] += body
			putText(t, name, files[name])
		}
	}
	// The C program is a simulator of its own, so it shows that the exported controller does the job.
	figures := shownNumber.FindAllString(printed, -1)
	for i, want := range []struct{ value, within float64 }{{350, 1}, {350, 1}, {64, 0.5}} {
		if got, err := strconv.ParseFloat(figures[i], 64); err != nil || math.Abs(got-want.value) > want.within {
			t.Errorf("figure %d of %q is not within %v of %v", i, printed, want.within, want.value)
		}
	}
}

func runTyped(t *testing.T, words []string) string {
	t.Helper()
	if words[0] == "dpgpd" {
		return dpgpd(t, exitDone, words[1:]...).stdout
	}
	out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", words, err, out)
	}
	return string(out)
}

// wordsOf drops the numbers and the alignment, which differ between processors.
func wordsOf(text string) string {
	return strings.Join(strings.Fields(shownNumber.ReplaceAllString(text, "#")), " ")
}
