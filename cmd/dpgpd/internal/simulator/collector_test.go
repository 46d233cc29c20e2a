//go:build unix

package simulator

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
)

const blackBox = `discount = 1
horizon = 3
state = [{name = "o", size = 2, init = 0, next = "o + f[0:2]"}]
action = [{name = "u"}]
network = [{name = "f", inputs = ["o", "u"], size = 3}]
objective = {maximize = "f[2]"}
policy = {base = [0]}
fit = {measured = {o = "o", reward = "f[2]"}}
`

func TestOnlyACollectorAsksForALog(t *testing.T) {
	problem, err := envs.ParseFrom("box.toml", []byte(blackBox), nil, envs.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	spec, dir := model.Of(problem), t.TempDir()
	law, err := features.BaseLaw(spec)
	if err != nil {
		t.Fatal(err)
	}
	p := feedback.Wrap[policy.Policy](law)
	t.Setenv("DPGPD_LOG", filepath.Join(dir, "inherited"))
	t.Setenv("DPGPD_EXPLORE", "9")
	const table = "; echo objective; echo 7"

	var said strings.Builder
	_, err = Command{Line: `echo "${DPGPD_LOG-no} ${DPGPD_EXPLORE-no} $DPGPD_MEASURED" >&2` + table, Stderr: &said}.For(spec)(t.Context(), p, 1, 0)
	if err != nil || said.String() != "no no o[0],o[1],reward\n" {
		t.Errorf("a plain call saw %q: %v", said.String(), err)
	}

	t.Chdir(dir)
	collect := func(line, log string) ([][]float64, []byte, error) {
		return Command{Line: line}.Collector(spec, log)(t.Context(), p, 1, 0, 0.25)
	}
	values, log, err := collect(`cd /; echo "$DPGPD_EXPLORE $DPGPD_MEASURED" > "$DPGPD_LOG"`+table, "good")
	if err != nil || values[0][0] != 7 || string(log) != "0.25 o[0],o[1],reward\n" {
		t.Errorf("got %v and %q: %v", values, log, err)
	}
	if _, _, err := collect("true"+table, "none"); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "DPGPD_LOG") {
		t.Errorf("with no log, got %v", err)
	}
	_, _, err = collect(`echo half > "$DPGPD_LOG"; exit 1`, "failed")
	if kept, _ := os.ReadFile("failed"); err == nil || string(kept) != "half\n" {
		t.Errorf("a failed call left %q: %v", kept, err)
	}
}
