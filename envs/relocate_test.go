package envs_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
)

func TestRelocateKeepsTheTablesInReach(t *testing.T) {
	const text = "[data]\na = { file = \"it's.csv\" } # mine\nb.file = \"/tables/b.csv\"\n[data.c]\nfile = \"./in/c.csv\"\n"
	dir, err := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(dir)
	if err := errors.Join(err, os.MkdirAll("plant/in", 0o777), os.MkdirAll("far/away", 0o777), os.Symlink("far/away", "link")); err != nil {
		t.Fatal(err)
	}
	for to, paths := range map[string][2]string{
		dir + "/plant": {`"it's.csv"`, `"./in/c.csv"`},
		"plant/in":     {`"../it's.csv"`, `'c.csv'`},
		".":            {`"plant/it's.csv"`, `'plant/in/c.csv'`},
		"link":         {`"` + dir + `/plant/it's.csv"`, `'` + dir + `/plant/in/c.csv'`},
	} {
		want := strings.NewReplacer(`"it's.csv"`, paths[0], `"./in/c.csv"`, paths[1]).Replace(text)
		if got, err := envs.Relocate([]byte(text), "plant", to); string(got) != want || err != nil {
			t.Errorf("to %s: got %s, %v", to, got, err)
		}
	}
}
