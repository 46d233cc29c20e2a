package main

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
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
	var final, miss, power float64
	if _, err := fmt.Sscanf(printed, "final %f K, mean error %f K, mean power %f W", &final, &miss, &power); err != nil || math.Abs(final-350) > 1 || miss > 1 || power > 60 {
		t.Errorf("the plate should end at 350 K, follow within 1 K where the PI law misses by 6, and take at most 60 W: %q, %v", printed, err)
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
