package report

import (
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
)

// inspection is what testdata/inspect.html finds on one page, at one width.
type inspection struct {
	Page                 string
	Width                int
	Title, Heading       string
	Charts, Drawn        int
	Scripts, Loaded      int
	Overflow             bool
	Contrast, Background float64
	Faults               []string
}

// inspect shows the pages of a folder in Chromium, on a phone's width and on a desktop's.
func inspect(t *testing.T, dir string, flags ...string) (found []inspection) {
	t.Helper()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--user-data-dir="+t.TempDir(), "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium won't start as root without it
	}
	page := "file://" + filepath.ToSlash(filepath.Join(dir, "inspect.html"))
	dom := check(exec.CommandContext(t.Context(), testtool.Path(t, "chromium"), append(flags, page)...).Output())(t)
	match := regexp.MustCompile(`(?s)<pre>(.*?)</pre>`).FindSubmatch(dom)
	if match == nil || json.Unmarshal([]byte(html.UnescapeString(string(match[1]))), &found) != nil {
		t.Fatalf("no findings in %s", dom)
	}
	return found
}

func TestInChromium(t *testing.T) {
	testtool.Path(t, "chromium")
	dir, run := t.TempDir(), ovenRun(t, 0.7, 5000)
	pages := map[string]string{
		"run": page(t, run), "hostile": page(t, hostileRun(t)), "compare": page(t, run, ovenRun(t, 0.4, 20), hostileRun(t)),
		"wide": page(t, judged(t, wide(64, 30), 30)), "inspect": string(check(os.ReadFile("testdata/inspect.html"))(t)),
	}
	for name, text := range pages {
		if err := os.WriteFile(filepath.Join(dir, name+".html"), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	headings := map[string]string{"run": "oven feasible", "hostile": hostile + " " + hostile, "compare": "3 runs compared", "wide": "wide feasible"}
	for scheme, name := range []string{"dark", "light"} {
		found := inspect(t, dir, fmt.Sprint("--blink-settings=preferredColorScheme=", scheme))
		if len(found) != 2*len(headings) {
			t.Fatalf("%d pages were inspected", len(found))
		}
		for _, p := range found {
			sound := p.Heading == headings[p.Page] && p.Title != "run" && p.Scripts == 0 && p.Loaded == 0
			legible := !p.Overflow && len(p.Faults) == 0 && p.Contrast >= 4.5 && (p.Background < 0.5) == (name == "dark")
			if !sound || !legible || p.Charts < 7 || p.Drawn != p.Charts {
				t.Errorf("%s: %+v", name, p)
			}
		}
	}
}
