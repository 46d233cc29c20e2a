package philox_test

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// Stored runs resume on these streams, so the numbers here must never change.
func TestStreamsAreFrozen(t *testing.T) {
	const seed, iteration, lane, firstDraw = 0x0123456789abcdef, 70_001, 4099, 1002
	for _, c := range []struct {
		purpose uint32
		kind    philox.Kind
		want    [3]float64
	}{
		{engine.PurposeValues, philox.StartUniform, [3]float64{0.9877859950065613, 0.2825520634651184, 0.027125775814056396}},
		{engine.PurposeValues, philox.StartNormal, [3]float64{-0.6418865160204732, -0.7572153018203441, -0.06604249928574042}},
		{engine.PurposeValues, philox.StepUniform, [3]float64{0.2453717589378357, 0.8373364806175232, 0.610876739025116}},
		{engine.PurposeValues, philox.StepNormal, [3]float64{-0.6470248173320224, 0.4030804393555987, 0.3080628957090808}},
		{engine.PurposeCritic, philox.StepNormal, [3]float64{-2.367699224696933, 0.9800619662038046, -0.38822093959077403}},
		{engine.PurposeTrial, philox.StepUniform, [3]float64{0.9981741309165955, 0.25323134660720825, 0.9555887579917908}},
		{engine.PurposeSetup, philox.StartNormal, [3]float64{1.4697735797714846, 0.0889441328994444, 0.8635782769901631}},
		{engine.PurposeCertificate, philox.StepNormal, [3]float64{1.3495347506946347, 0.9503150274116425, 0.1002253868827351}},
		{engine.PurposeEval, philox.StartUniform, [3]float64{0.7674818634986877, 0.7290195822715759, 0.04285460710525513}},
		{engine.PurposeDisplay, philox.StepNormal, [3]float64{0.937192238608521, 1.6971782529842099, 0.5439592573712909}},
	} {
		var got [3]float64
		philox.Stream{Seed: seed, Purpose: c.purpose, Iteration: iteration}.Fill(got[:], c.kind, lane, firstDraw)
		for i := range got {
			// Processors differ in the last bits of a logarithm and a sine.
			if !(math.Abs(got[i]-c.want[i]) < 1e-14) {
				t.Errorf("purpose %d, kind %d: got %v, want %v", c.purpose, c.kind, got, c.want)
			}
		}
	}
}
