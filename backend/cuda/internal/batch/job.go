package batch

import (
	"unsafe"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// Job is one call's tasks on their way through the batches. It shares no memory with the call,
// so the caller may leave early.
type Job struct {
	tasks   []task
	results []engine.Result
	next    int // the first task with lanes that no batch has taken
}

type task struct {
	philox.Stream
	lanes, taken int
	wantsRows    bool
	params       []byte // as the card holds them
	moments      []engine.Moments
	result       *engine.Result
}

// NewJob copies tasks that have passed Program.Check.
func (s *Shape) NewJob(tasks []engine.Task) *Job {
	p := s.program
	job := &Job{tasks: make([]task, len(tasks)), results: make([]engine.Result, len(tasks))}
	for i, t := range tasks {
		result := &job.results[i]
		result.Products = make([][]float64, len(p.Products))
		for j, product := range p.Products {
			result.Products[j] = make([]float64, product.Left.Len*product.Right.Len)
		}
		if t.Rows {
			result.Rows = make([]float64, t.Lanes*p.Width())
		}
		job.tasks[i] = task{
			Stream: t.Stream, lanes: t.Lanes, wantsRows: t.Rows, params: s.round(t.Params),
			moments: make([]engine.Moments, p.Stats), result: result,
		}
	}
	return job
}

func (s *Shape) round(params []float64) []byte {
	data := make([]byte, s.paramBytes())
	if s.scalar == float64Bytes {
		copy(view[float64](data), params)
		return data
	}
	rounded := view[float32](data)
	for i, value := range params {
		rounded[i] = float32(value)
	}
	return data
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
