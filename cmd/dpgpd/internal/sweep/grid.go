package sweep

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// MaxPoints is the most points in one sweep, over all its shards.
const MaxPoints = 10_000

// Grid is the cross product of some axes and seeds.
type Grid struct {
	Axes  []Axis   `json:"axes"`
	Seeds []uint64 `json:"seeds"`
}

// checkSize refuses a grid of these axes and that many seeds before anything is allocated for it.
func checkSize(axes []Axis, seeds int) error {
	size := float64(seeds)
	for _, axis := range axes {
		size *= float64(len(axis.Values))
	}
	if size < 1 || size > MaxPoints {
		return fault.Input("the sweep has %.12g points; it takes 1 to %d", size, MaxPoints)
	}
	return nil
}

// cell holds one value of each axis.
type cell []string

// cells lists the combinations, with the last axis changing fastest.
func (g Grid) cells() []cell {
	cells := []cell{nil}
	for _, axis := range g.Axes {
		var longer []cell
		for _, c := range cells {
			for _, value := range axis.Values {
				longer = append(longer, slices.Concat(c, cell{value}))
			}
		}
		cells = longer
	}
	return cells
}

// assignments spells a cell as --set would.
func (g Grid) assignments(c cell) []string {
	assignments := make([]string, len(c))
	for i, value := range c {
		assignments[i] = g.Axes[i].Key + "=" + value
	}
	return assignments
}

// point is one run.
type point struct {
	name string // of its folder
	cell cell
	seed uint64
}

// points lists the seeds of each cell in turn.
func (g Grid) points() []point {
	var points []point
	for _, c := range g.cells() {
		prefix := folderPrefix(g.assignments(c))
		for _, seed := range g.Seeds {
			points = append(points, point{fmt.Sprint(prefix, "seed=", seed), c, seed})
		}
	}
	return points
}

var unsafeInFolder = regexp.MustCompile(`[^a-z0-9.+-]+`)

// folderPrefix names a cell on any file system, whatever other values the grid has or gains.
// Where the name has to drop something, a hash keeps it apart from its neighbours.
func folderPrefix(assignments []string) string {
	const longest = 80
	sorted := slices.Sorted(slices.Values(assignments))
	prefix, faithful := "", true
	for _, assignment := range sorted {
		key, value, _ := strings.Cut(assignment, "=")
		_, name, _ := strings.Cut(key, ".")
		prefix += folderText(name) + "=" + folderText(value) + "_"
		faithful = faithful && folderText(value) == value
	}
	if faithful && len(prefix) <= longest {
		return prefix
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", sorted))
	return fmt.Sprintf("%.*s%x_", longest, prefix, sum[:6])
}

func folderText(text string) string {
	return strings.Trim(unsafeInFolder.ReplaceAllString(strings.ToLower(text), "_"), "_")
}

// Shard is a part of a sweep: every Count-th point, from the Index-th. The zero value is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads I/N. N/N is 0/N, so schedulers that count from 0 and from 1 both cover a sweep.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(first))
	count, countErr := strconv.Atoi(strings.TrimSpace(second))
	if indexErr != nil || countErr != nil || index < 0 || index > count || count < 1 || count > MaxPoints {
		return Shard{}, fault.Input("--shard takes I/N, such as 0/4, with I from 0 to N and N from 1 to %d; not %.40q", MaxPoints, text)
	}
	return Shard{index % count, count}, nil
}

func (s Shard) holds(position int) bool { return position%max(s.Count, 1) == s.Index }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }
