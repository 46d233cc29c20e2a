package csvtable

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func BenchmarkTenMillionCells(b *testing.B) {
	random, points := rand.New(rand.NewPCG(1, 2)), []byte("a,b,c,d\n")
	for range 2_500_000 {
		points = fmt.Appendf(points, "%d,%.2f,%.4f,%d\n", random.IntN(9), random.NormFloat64(), random.Float64(), random.IntN(1000))
	}
	for name, text := range map[string]string{"points": string(points), "commas": strings.NewReplacer(",", ";", ".", ",").Replace(string(points))} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := read(text, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
