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
		if got := appendWidened(nil, []float32{f})[0]; err != nil || got != want {
			t.Fatalf("%v gives %v, %v", f, got, err)
		}
	}
}

// Below a power of two the gap is half as wide, so a decimal may belong to the neighbour.
func TestWidenKeepsPowersOfTwo(t *testing.T) {
	for exponent := -149; exponent < 128; exponent++ {
		f := float32(math.Ldexp(1, exponent))
		if got := appendWidened(nil, []float32{f})[0]; float32(got) != f {
			t.Errorf("%v gives %v", f, got)
		}
	}
}
