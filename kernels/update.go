package kernels

import (
	"fmt"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// UpdateThreads is THREADS in update.cu.
const UpdateThreads = 512

// Update is the source of the kernel that runs every update with this one's Key, around rollouts in a precision.
func Update(u *engine.Update, precision engine.Precision) string {
	dialect := scalarOf(engine.Float64).dialect()
	dialect.Input = func(port, index int) string {
		return fmt.Sprintf("%s[%d]", [...]string{"scalars", "each"}[port], index)
	}
	var cases strings.Builder
	for i, body := range u.Bodies {
		statements, outputs := dialect.Print(body, "v")
		fmt.Fprintf(&cases, "  case %d: return map<%d, %d, %d>(views, memory, [](const double *scalars, const double *each, double *out) {\n%s",
			i, len(outputs), body.Ports[1], body.Ports[0], statements)
		for j, output := range outputs {
			fmt.Fprintf(&cases, "  out[%d] = %s;\n", j, output)
		}
		cases.WriteString("  });\n")
	}
	return head(precision) + source("ops", "update") +
		"INLINE void apply_body(u32 body, const View *views, double *memory) {\n  typedef double real;\n  switch (body) {\n" + cases.String() + "  }\n}\n"
}
