package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// standardOutput is the --out that means no file.
const standardOutput = "-"

var formatOfExtension = map[string]string{".h": "c", ".hpp": "c", ".py": "python", ".onnx": "onnx"}

var exportFormats = []string{"c", "onnx", "onnx-status", "python"}

var exportPrecisions = []string{"f32", "f64"}

// exported is what export is asked for, and what export --json prints.
type exported struct {
	File      string   `json:"file"`
	Format    string   `json:"format"`
	Name      string   `json:"name"`
	Inputs    []string `json:"inputs"`
	Actions   []string `json:"actions"`
	Precision string   `json:"precision"`
	Memory    int      `json:"memory"`
}

func exportCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "export RUN --out FILE",
		Short: "Write a run's policy as C, Python or ONNX",
		Long: `Write a run's policy as C, Python or ONNX that needs nothing of dpgpd.
RUN may also be a policy.json.`,
		Example: `  dpgpd export runs/first --format c --out policy.h
  dpgpd export runs/first --out steer.py --name steer`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeRun,
	}
	var e exported
	command.Flags().StringVar(&e.Format, "format", "", "c, python, onnx, or onnx-status for ONNX with the output status (default: by the ending of --out)")
	command.Flags().StringVar(&e.File, "out", "", "the `file` to write, or - for standard output")
	command.Flags().StringVar(&e.Name, "name", "policy", "the name of the function, so that two can be linked")
	command.Flags().StringVar(&e.Precision, "precision", "f64", "f64, or f32 for C or ONNX that computes in float32 alone, once the budgets are checked")
	completeFlag(command, "precision", exportPrecisions...)
	completeFlag(command, "format", exportFormats...)
	asJSON, out := jsonFlag(command), addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		switch e.Format = cmp.Or(e.Format, formatOfExtension[strings.ToLower(filepath.Ext(e.File))]); {
		case e.File == "":
			return fault.Input("export needs a file: add --out FILE, or --out - for standard output")
		case e.Format == "":
			return fault.Input("export needs a --format: the choices are %s", strings.Join(exportFormats, ", "))
		case !slices.Contains(exportPrecisions, e.Precision):
			return fault.Unknown("precision", e.Precision, exportPrecisions)
		case e.Name == "":
			return fault.Input("--name needs a value")
		case e.File == standardOutput && *asJSON:
			return fault.Input("--json and --out - would both write to standard output")
		}
		if err := e.write(command.Context(), c, args[0], out); err != nil || e.File == standardOutput {
			return err
		}
		if *asJSON {
			return c.printJSON(e)
		}
		c.print("wrote %s\n  inputs:  %s\n  actions: %s", e.File, someOf(e.Inputs), someOf(e.Actions))
		return nil
	}
	return command
}

func (e *exported) write(ctx context.Context, c *console, from string, out *outputs) error {
	p, sources, err := policyAt(c, from)
	if out.inputs = sources; err != nil {
		return err
	}
	var code bytes.Buffer
	if e.Precision == "f32" {
		err = e.inFloat32(ctx, c, &code, from, p)
	} else {
		err = p.Export(&code, e.Format, e.Name)
	}
	if err != nil {
		return err
	}
	if e.Inputs, e.Actions, e.Memory = p.Inputs(), p.Actions(), p.Memory(); e.File == standardOutput {
		_, err = code.WriteTo(c.out)
		return err
	}
	if err := out.check("--out", e.File, anExport, ""); err != nil {
		return err
	}
	return atomicfile.WriteBytes(e.File, code.Bytes())
}

// policyAt reads the policy of a run or of a file, and warns where it is not certified. A run's verdict is that
// of its result, since an earlier version stored none in the policy. It also returns the files that the policy came from.
func policyAt(c *console, path string) (p *policy.Policy, sources []string, err error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		if p, err = policy.Load(path); err == nil && p.Verdict() != solver.Feasible {
			c.note("warning: the status of %s is %s: this policy is not certified to keep its budgets", path, cmp.Or(p.Verdict(), "not known"))
		}
		return p, []string{path}, err
	}
	r, err := run.Open(path)
	if err != nil {
		return nil, nil, err
	}
	if p, err = r.Policy(); err != nil {
		return nil, nil, err
	}
	var certificate feedback.Certificate
	switch result, err := r.Result(); {
	case errors.Is(err, run.ErrUnfinished):
		c.note("warning: %s has not finished: this is the policy of its last checkpoint, and is not certified", r.Dir)
	case errors.Is(err, run.ErrAltered):
		c.note("warning: %s has changed since it was judged, and is not certified; judge it with dpgpd eval", r.Path(run.PolicyFile))
	case err != nil:
		return nil, nil, err
	case r.IsRound():
		c.note("warning: %s is a round of a simulator's run, trained to other bounds than the problem's, and is not certified", r.Dir)
	default:
		certificate = feedback.CertificateOf(p)
		if certificate.Status, certificate.JudgedOn = result.Status, cmp.Or(result.JudgedOn, "model"); result.Status != solver.Feasible {
			c.note("warning: the status of %s is %s: this policy is not certified to keep its budgets", r.Dir, result.Status)
		}
	}
	return feedback.Certified[policy.Policy](feedback.Of(p), certificate), r.Files(), nil
}

// someOf joins the first names of a list.
func someOf(names []string) string {
	const most = 12
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + counted(int64(len(names)-most), "other")
}
