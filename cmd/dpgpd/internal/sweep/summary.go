package sweep

import (
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

// The states of a point.
const (
	Finished   = "finished"
	Failed     = "failed"
	Running    = "running"
	Unfinished = "unfinished" // interrupted, and resumable
	Missing    = "missing"    // not begun
)

// Summary is all that the shards of a sweep have found so far.
type Summary struct {
	Format  int    `json:"format"`
	Problem string `json:"problem"`
	Grid
	// Complete holds once every point has finished.
	Complete bool `json:"complete"`
	Shards   int  `json:"shards"`
	// MissingShards are those with a point that has not finished, counted from 0.
	MissingShards []int   `json:"missing_shards"`
	Groups        []Group `json:"groups"`
	Points        []Point `json:"points"`
}

// Point is one run of a sweep.
type Point struct {
	// Run is its folder, within the sweep's.
	Run    string            `json:"run"`
	Set    map[string]string `json:"set"`
	Seed   uint64            `json:"seed"`
	Shard  int               `json:"shard"`
	State  string            `json:"state"`
	Error  string            `json:"error,omitempty"`
	Result *solver.Result    `json:"result,omitempty"`
}

// Group is the points that differ only in their seed.
type Group struct {
	Set      map[string]string `json:"set"`
	Finished int               `json:"finished"`
	Feasible int               `json:"feasible"`
	// Objective covers the finished points, feasible or not, but none that diverged.
	Objective Spread `json:"objective"`
}

// Spread describes values over seeds. What they are too few for is NaN.
type Spread struct {
	Mean solver.Number `json:"mean"`
	SD   solver.Number `json:"sd"`
	Min  solver.Number `json:"min"`
	Max  solver.Number `json:"max"`
}

func spreadOf(values []float64) Spread {
	values = slices.DeleteFunc(values, func(x float64) bool { return !isFinite(x) })
	if len(values) == 0 {
		values = []float64{math.NaN()}
	}
	mean, sd := stat.MeanStdDev(values, nil)
	return Spread{solver.Number(mean), solver.Number(sd), solver.Number(slices.Min(values)), solver.Number(slices.Max(values))}
}

// Read merges the shards in a folder. It changes nothing, and works while they train.
func Read(dir string) (*Summary, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	s := &Summary{Format: format, Problem: r.Problem.Name, Grid: r.Grid, Shards: r.Shards, MissingShards: []int{}}
	for position, pt := range r.points() {
		p := Point{Run: path.Join(PointsFolder, pt.name), Set: map[string]string{}, Seed: pt.seed, Shard: position % r.Shards}
		for i, value := range pt.cell {
			p.Set[r.Axes[i].Key] = value
		}
		if p.inspect(filepath.Join(dir, p.Run)); p.State != Finished {
			s.MissingShards = append(s.MissingShards, p.Shard)
		}
		s.Points = append(s.Points, p)
	}
	slices.Sort(s.MissingShards)
	s.MissingShards, s.Complete = slices.Compact(s.MissingShards), len(s.MissingShards) == 0
	for seeds := range slices.Chunk(s.Points, len(s.Seeds)) {
		s.Groups = append(s.Groups, newGroup(seeds))
	}
	return s, nil
}

func (p *Point) inspect(dir string) {
	state := run.StateOf(dir)
	p.State = map[run.State]string{run.Absent: Missing, run.Unfinished: Unfinished, run.Locked: Running, run.Finished: Finished}[state]
	if state != run.Finished {
		if cause, err := os.ReadFile(dir + errorSuffix); err == nil && state != run.Locked {
			p.State, p.Error = Failed, strings.TrimSpace(string(cause))
		}
		return
	}
	r, err := run.Open(dir)
	if err == nil {
		p.Result, err = r.Result()
	}
	if err != nil {
		p.State, p.Error = Failed, err.Error()
	}
}

func newGroup(seeds []Point) Group {
	g := Group{Set: seeds[0].Set}
	var objectives []float64
	for _, p := range seeds {
		if p.Result == nil {
			continue
		}
		if g.Finished++; p.Result.Status == solver.Feasible {
			g.Feasible++
		}
		objectives = append(objectives, float64(p.Result.Objective.Mean))
	}
	g.Objective = spreadOf(objectives)
	return g
}

// Gaps says, for each shard with work left, what has become of its points.
func (s *Summary) Gaps() []string {
	states := make([]map[string]int, s.Shards)
	for _, p := range s.Points {
		if states[p.Shard] == nil {
			states[p.Shard] = map[string]int{}
		}
		states[p.Shard][p.State]++
	}
	var gaps []string
	for _, shard := range s.MissingShards {
		var counts []string
		for _, state := range []string{Finished, Running, Unfinished, Failed, Missing} {
			if count := states[shard][state]; count > 0 {
				counts = append(counts, fmt.Sprint(count, " ", state))
			}
		}
		gaps = append(gaps, fmt.Sprintf("%s is incomplete; its points: %s", s.shardName(shard), strings.Join(counts, ", ")))
	}
	return gaps
}

func (s *Summary) shardName(index int) string {
	switch {
	case s.Shards == 1:
		return "the sweep"
	case index == 0:
		return fmt.Sprintf("shard %s (%s, if you count from 1)", Shard{0, s.Shards}, Shard{s.Shards, s.Shards})
	}
	return fmt.Sprint("shard ", Shard{index, s.Shards})
}

// Varied lists the axes that have more than one value.
func (s *Summary) Varied() []Axis {
	return slices.DeleteFunc(slices.Clone(s.Axes), func(a Axis) bool { return len(a.Values) == 1 })
}

// anyResult returns a finished point's result, for what all have in common, or nil.
func (s *Summary) anyResult() *solver.Result {
	for _, p := range s.Points {
		if p.Result != nil {
			return p.Result
		}
	}
	return nil
}
