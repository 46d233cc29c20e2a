package batch

import (
	"slices"
	"unsafe"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Job is one call's tasks on their way through the batches.
type Job struct {
	shape   *Shape
	tasks   []task
	results []engine.Result
	next    int // the first task with lanes that no batch has taken
}

type task struct {
	engine.Task
	route
	taken   int // lanes
	moments []engine.Moments
	result  *engine.Result
}

// InJobs runs a call as a job for each kind of update, with the longest schedule first, and one for the other tasks.
func (s *Shape) InJobs(tasks []engine.Task, run func(*Job) error) ([]engine.Result, error) {
	kinds, results := map[string][]int{}, make([]engine.Result, len(tasks))
	for i, task := range tasks {
		key := ""
		if task.Descent != nil {
			key = task.Descent.Key
		}
		kinds[key] = append(kinds[key], i)
	}
	for key, numbers := range kinds {
		if key != "" {
			slices.SortStableFunc(numbers, func(i, j int) int { return tasks[j].Descent.Updates() - tasks[i].Descent.Updates() })
		}
		alike := make([]engine.Task, len(numbers))
		for i, number := range numbers {
			alike[i] = tasks[number]
		}
		job := s.NewJob(alike)
		if err := run(job); err != nil {
			return nil, err
		}
		for i, result := range job.Results() {
			results[numbers[i]] = result
		}
	}
	return results, nil
}

// Update is that of a job of descents, and otherwise nil.
func (j *Job) Update() *engine.Update {
	if d := j.tasks[0].Descent; d != nil {
		return d.Update
	}
	return nil
}

// NewJob starts on tasks that have passed Program.Check, and are all descents or none.
func (s *Shape) NewJob(tasks []engine.Task) *Job {
	p := s.program
	job := &Job{shape: s, tasks: make([]task, len(tasks)), results: make([]engine.Result, len(tasks))}
	for i, t := range tasks {
		result := &job.results[i]
		if job.tasks[i] = (task{Task: t, route: s.routeOf(t), result: result}); t.Descent != nil {
			continue
		}
		result.Products = make([][]float64, len(p.Products))
		for j, product := range p.Products {
			result.Products[j] = make([]float64, product.Left.Len*product.Right.Len)
		}
		if t.Rows {
			result.Rows = make([]float64, t.Lanes*p.Width())
		}
		if p.Reverse != nil {
			result.Gradient, result.Notes = make([]float64, p.Params()), make([]float64, p.Reverse.Notes)
		}
		job.tasks[i].moments = make([]engine.Moments, p.Stats)
	}
	return job
}

// Tables are the program's, as the card holds them.
func (s *Shape) Tables() (data []byte) {
	for _, table := range s.layout.Tables {
		end := len(data)
		data = append(data, make([]byte, len(table.Values)*s.scalar)...)
		s.round(data[end:], table.Values)
	}
	return data
}

// round writes numbers in the kernel's precision.
func (s *Shape) round(data []byte, values []float64) {
	if s.scalar == float64Bytes {
		copy(view[float64](data), values)
		return
	}
	rounded := view[float32](data)
	for i, value := range values {
		rounded[i] = float32(value)
	}
}

// Taken reports whether every lane has gone into a batch.
func (j *Job) Taken() bool { return j.next == len(j.tasks) }

// Results completes the job, once its last batch is merged.
func (j *Job) Results() []engine.Result {
	for _, t := range j.tasks {
		t.result.Mean, t.result.Variance = make([]float64, len(t.moments)), make([]float64, len(t.moments))
		for i, m := range t.moments {
			t.result.Mean[i], t.result.Variance[i] = m.Mean, m.Variance()
		}
	}
	return j.results
}

// view reads aligned bytes as the values that they hold. Host and card are both little-endian.
func view[T any](data []byte) []T {
	if len(data) < sizeOf[T]() {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/sizeOf[T]())
}

func sizeOf[T any]() int {
	var value T
	return int(unsafe.Sizeof(value))
}
