package plantlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

var tank = Columns{Actions: []string{"pump"}, Measured: []string{"level"}, Noises: []string{"rain"}, Dt: 0.5}

// read takes options such as "pump=u --missing=hold", and spells the experiments.
func read(t *testing.T, want Columns, text, options string) (string, error) {
	t.Helper()
	var keys tablekeys.Keys
	rename := map[string]string{}
	for option := range strings.FieldsSeq(options) {
		name, value, _ := strings.Cut(option, "=")
		if key, isKey := strings.CutPrefix(name, "--"); !isKey {
			rename[name] = value
		} else if err := keys.Set(key, tablekeys.Value(value)); err != nil {
			t.Fatal(err)
		}
	}
	experiments, err := Parse("a.csv", []byte(text), want, rename, keys)
	return fmt.Sprint(experiments), err
}

func TestEveryWayToSaveALogGivesTheSame(t *testing.T) {
	const want = "[{a.csv 3 [[1.5 2 2]] [[4 NaN 6.25]] [[]]}]"
	for _, c := range [][2]string{
		{"pump,level\n1.5,4\n2,\n,6.25\n"},
		{"\ufeffpump;level\r\n1,5;4\r\n2;NaN\r\n2;6,25\r\n;\r\n\r\n"},
		{",pump,level\n0,1.5,4\n1,2,\n\n2,2,6.25\n"},
		{",pump,level\nx,1.5,4\ny,2,\nz,2,6.25\n"},
		{",pump,level\n0,1.5,4\n10,2,\n20,2,6.25\n"},
		{"Tank 3\n\ntime,pump,level\ns,V,m\n0,1.5,4\n0.5,2,#N/A\n,,\n1,2,6.25\n"},
		{"Time (s),Pump [V],Level (m),note\n0,1.5,4,ok\n0.5,2,-999,lost it\n1,2,6.25,\n"},
		{"episode,pump,level\n,-,-\na,1.5,4\na,2,\na,2,6.25\n"},
		{"# pump level\n1.5 4\n2 nan\n2 6.25\n"},
		{"t,T,pump,level\n7,20,1.5,4\n8,3,2,\n9,50,2,6.25\n"},
		{"T,pump,level\n20,1.5,4\n3,2,\n50,2,6.25\n"},
		{"time,pump,level\n0,1.5,4\n30,2,\n60,2,6.25\n"},
		{",pump,level\n2024-01-01 00:00:00.000,1.5,4\n2024-01-01 00:00:00.500,2,\n2024-01-01 00:00:01.000,2,6.25\n"},
		{"time,pump,level\n2024-03-31T01:30:00+01:00,1.5,4\n2024-03-31T03:00:00+02:00,2,\n2024-03-31T03:30:00+02:00,2,6.25\n"},
		{"time,pump,level\n01/02/2024 23:30,1.5,4\n02/02/2024 00:00,2,\n02/02/2024 00:30,2,6.25\n"},
		{"time,pump,level\n23:59:30,1.5,4\n00:00:00,2,\n00:00:30,2,6.25\n"},
		{"episode,pump,level\n7,1.5,4\n7,2,\n7,2,6.25\n"},
		{"at,u,y,level\n0,1.5,4,0\n0.5,2,ERR,0\n1,2,6.25,0\n", "pump=u level=y time=at --missing=ERR"},
		{"time,pump,level,rain\n5,1.5,4,\n1,2,-1,\n9,2,6.25,\n", "time= rain= --missing=-1"},
		{"pump,level\n1.5,4\n\n2,\n2,6.25\n", "--missing=none"},
	} {
		if got, err := read(t, tank, c[0], c[1]); got != want || err != nil {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}

func TestEpisodesVectorsAndNoises(t *testing.T) {
	arm := Columns{Actions: []string{"u"}, Measured: []string{"o[0]", "o[1]", "u"}, Noises: []string{"w", "v"}}
	for _, c := range [][3]string{
		{"episode,u,o[0],o[1],w\nup,1,2,,3\nup,,4,,5\n\ndown,6,7,,8\ndown,9,1,,2\n", "",
			"[{a.csv, episode up 2 [[1 1]] [[2 4] [NaN NaN] [1 NaN]] [[3 5] []]} {a.csv, episode down 2 [[6 9]] [[7 1] [NaN NaN] [6 9]] [[8 2] []]}]"},
		{"t,run,u,obs[0],y\n0,1,1,2,3\n1,1,4,5,6\n0,2,7,8,9\n1,2,1,2,3\n", "o=obs o[1]=y episode=run",
			"[{a.csv, episode 1 2 [[1 4]] [[2 5] [3 6] [1 4]] [[] []]} {a.csv, episode 2 2 [[7 1]] [[8 2] [9 3] [7 1]] [[] []]}]"},
		{"u,o[0],o[1]\n1,,\n,2,3\n4,5,6\n", "--missing=hold", "[{a.csv 3 [[1 1 4]] [[NaN 2 5] [NaN 3 6] [1 NaN 4]] [[] []]}]"},
	} {
		if got, err := read(t, arm, c[0], c[1]); got != c[2] || err != nil {
			t.Errorf("%q: got %s, %v", c[0], got, err)
		}
	}
}

// timed is a log with a row for each of n times.
func timed(n int, at func(row int) float64) string {
	var text strings.Builder
	text.WriteString("time,pump,level\n")
	for row := range n {
		fmt.Fprintf(&text, "%.2f,1,2\n", at(row))
	}
	return text.String()
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"pump,levels\n1,2\n3,4\n", "", `no column "level" (did you mean "levels"?); the columns are ["pump" "levels"]. Name the one for level with --map level=COLUMN`},
		{"1.5,2\n3.5,4\n", "", "there is no header"},
		{"pump,level\nvolts,metres\n1,2\n3,4\n", "", "skip = [2]"},
		{"pump,level,level\n1,2,3\n3,4,5\n", "", "could be the column for level"},
		{"pump,level\n1,2\n3,4\n", "pmup=u", `unknown name "pmup" (did you mean "pump"?)`},
		{"u,level\n1,2\n3,4\n", "u=pump", "--map pump=u"},
		{"pump,level\n1,2\n3,4\n", "rain=wet", `no column "wet"`},
		{"pump,level\n1,2\n3,4\n", "time=clock", `no column "clock"`},
		{"pump,level\n1,2\n,4\n5,6\n", "", "line 3, pump: the value is missing"},
		{"pump,level\n1,2\ninf,4\n,6\n", "", "line 3, pump: the value is missing"},
		{"pump,level,rain\n1,2,3\n3,4,\n", "", "line 3, rain"},
		{"pump,level\n1,2\n3,high\n", "", `line 3, level: "high" is not a number`},
		{"pump,level\n1,2\n", "", "at least 2"},
		{"episode,pump,level\n1,1,2\n1,1,2\n2,1,2\n", "", `line 4 is the only row of episode "2"`},
		{"episode,pump,level\n1,1,2\n,1,2\n1,1,2\n", "", "line 3, episode"},
		{"pump,level\n1,2\n\n3,4\n", "", "line 3 is empty"},
		{"pump,level\n1,2\n,\n3,4\n", "", "line 3 is empty"},
		{"t,pump,level\n0,1,2\n0.5,1,2\n,,\n1.5,1,2\n", "", "line 5, t: time moves on by 1, and the usual step is 0.5; add each missing row"},
		{",pump,level\n0,1,2\n1,1,2\n3,1,2\n", "", "line 4, the first column: time moves on by 2"},
		{"t,pump,level\n0,1,2\n1,1,2\n0,1,2\n1,1,2\n", "", "line 4, t: time goes back by 1; if another experiment starts here, add a column episode"},
		{"t,pump,level\n0,1,2\n0,1,2\n", "", "line 3, t: time stands still"},
		{"t,pump,level\n0,1,2\n,1,2\n2,1,2\n", "", "line 3, t: the time is missing"},
		{"time,pump,level\n08:00,1,2\nnoon,1,2\n", "", `line 3, time: "noon" is neither`},
		{"t,pump,level\n0,1,2\n0.52,1,2\n1.04,1,2\n", "", "the log's step is 0.52, but the problem's dt is 0.5"},
		{"t,pump,level\n08:00:00,1,2\n08:00:01,1,2\n", "", "the log's step is 1 s"},
		{timed(200, func(row int) float64 { return 0.5*float64(row) + 0.2*float64(max(row-100, 0)) }), "", "over the whole log"},
	} {
		if _, err := read(t, tank, c[0], c[1]); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.80q: got %v, want %q", c[0], err, c[2])
		}
	}
}

func TestJitterAndRoundingPassButAMissingRowDoesNot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for dt, jitter := range map[float64]float64{0.025: 0, 1.0 / 30: 0, 0.5: 0.22} {
		want := tank
		want.Dt = dt
		for _, lost := range []int{500, 1, 137, 499} {
			_, err := read(t, want, timed(500, func(row int) float64 {
				if row >= lost {
					row++
				}
				return dt * (float64(row) + jitter*(2*random.Float64()-1))
			}), "")
			if caught := strings.Contains(fmt.Sprint(err), fmt.Sprintf("line %d,", lost+2)); lost < 500 && !caught || lost == 500 && err != nil {
				t.Errorf("dt %g without row %d: %v", dt, lost, err)
			}
		}
	}
}

func BenchmarkAMillionRows(b *testing.B) {
	for name, stamp := range map[string]func(row int) any{
		"numbers": func(row int) any { return 0.5 * float64(row) },
		"dates":   func(row int) any { return time.Unix(30*int64(row), 0).UTC().Format(time.DateTime) },
	} {
		b.Run(name, func(b *testing.B) {
			random, text := rand.New(rand.NewPCG(1, 2)), []byte("time,episode,pump,level,rain\n")
			for row := range 1_000_000 {
				text = fmt.Appendf(text, "%v,%d,%.6f,%.6f,%.6f\n", stamp(row), row/1000, random.Float64(), random.NormFloat64(), random.Float64())
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse("a.csv", text, tank, nil, tablekeys.Keys{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
