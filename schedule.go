package backprop

import (
	"errors"
	"math"
)

// A Schedule gives the factor on an optimizer's learning rate after so many
// epochs. It is asked before each step, so the count has a fraction.
type Schedule func(epochs float64) float64

// StepSchedule multiplies the rate by factor after every so many epochs, as
// PyTorch's StepLR does. Training refuses it unless every is positive and factor is not negative.
func StepSchedule(every int, factor float64) Schedule {
	return scheduleIf(every > 0 && factor >= 0, func(epochs float64) float64 {
		return math.Pow(factor, math.Floor(epochs/float64(every)))
	})
}

// CosineSchedule lowers the rate to 0 along half a cosine over so many epochs,
// usually all of them (Loshchilov and Hutter, 2017). Training refuses it unless span is positive.
func CosineSchedule(span int) Schedule {
	return scheduleIf(span > 0, func(epochs float64) float64 {
		return (1 + math.Cos(math.Pi*min(epochs/float64(span), 1))) / 2
	})
}

// CyclicSchedule raises the rate in a straight line from lowest times its value
// to the whole, and lowers it again, once in each period of epochs (Smith, 2017).
// Training refuses it unless period is positive and lowest is from 0 to 1.
func CyclicSchedule(period int, lowest float64) Schedule {
	return scheduleIf(period > 0 && lowest >= 0 && lowest <= 1, func(epochs float64) float64 {
		_, phase := math.Modf(epochs / float64(period))
		return 1 - (1-lowest)*math.Abs(2*phase-1)
	})
}

// scheduleIf returns s, or for impossible settings a schedule that ends training before its first step.
func scheduleIf(possible bool, s Schedule) Schedule {
	if !possible {
		return func(float64) float64 { return math.NaN() }
	}
	return s
}

func checkScheduleFactor(factor float64) error {
	if math.IsNaN(factor) {
		return errors.New("the Schedule's factor is NaN; if it is a StepSchedule, CosineSchedule or CyclicSchedule, " +
			"give it 1 or more epochs, a factor of 0 or more, and a lowest from 0 to 1")
	}
	return checkNotNegative("the Schedule's factor", factor)
}
