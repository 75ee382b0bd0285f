package tablefile

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestWidenAgreesWithPrinting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200_000 {
		f := float32(random.NormFloat64() * math.Pow(10, float64(random.IntN(30)-18)))
		if i%2 == 0 {
			f = float32(math.Round(float64(f)*100) / 100)
		}
		want, err := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64)
		if got := widen(f); err != nil || got != want {
			t.Fatalf("%v gives %v, %v", f, got, err)
		}
	}
}
