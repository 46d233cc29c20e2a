package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The page's commands run as they stand, but for a short search, and the fit prints what the page shows.
func TestFittingPage(t *testing.T) {
	page, dir := strings.ReplaceAll(textOf(t, "../../docs/fitting.md"), "\r", ""), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../examples/fitting")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	printed := ""
	for _, line := range regexp.MustCompile(`(?m)^    dpgpd (.*)`).FindAllStringSubmatch(page, 3) {
		words := strings.Fields(line[1])
		if words[0] == "train" {
			words = append(words, "--set", "solver.max_steps=2e7")
		}
		printed += dpgpd(t, exitDone, words...).stdout
	}
	shown := regexp.MustCompile(`(?s)    heating .*?\n\n.*?\n\n`).FindString(page)
	if shown == "" || !strings.Contains(wordsOf(printed), wordsOf(shown)) {
		t.Errorf("the page shows\n%sbut the commands printed\n%s", shown, printed)
	}
	mentions(t, printed, "heating    1.20", "a model fitted to 900 rows")
	mentions(t, textOf(t, "fitted.toml"), "# °C a second, at full power")
	mentions(t, textOf(t, "oven.h"), "air")
}
