package radial

import "iter"

// A polynomial's terms are listed by degree: the inputs, then each xᵢ·xⱼ with i ≤ j,
// then each xᵢ·xⱼ·xₖ with i ≤ j ≤ k, and so on.

// MostDegree is the highest degree of a polynomial.
const MostDegree = 6

// A Run says that Count terms, from the one at To, are an input times those from the one at From.
type Run struct{ Input, From, To, Count int }

// Terms returns how many terms there are up to a degree, without the constant.
// It is a float64 since it may be vast.
func Terms(inputs, degree int) float64 {
	count := 1.0
	for k := 1; k <= degree; k++ {
		count = count * float64(inputs+k) / float64(k)
	}
	return count - 1
}

// Runs gives the runs that make the terms of one degree, 2 or more, from those of the degree below.
func Runs(inputs, degree int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		end := int(Terms(inputs, degree-1))
		to := end
		for j := range inputs {
			count := int(Terms(inputs-j, degree-1) - Terms(inputs-j, degree-2)) // those with no input before j
			if !yield(Run{Input: j, From: end - count, To: to, Count: count}) {
				return
			}
			to += count
		}
	}
}

// termVariances returns the variances of the coefficients of one degree that give
// the covariance (Σ s·u·v)^degree, for the scales s. They follow the multinomial theorem.
func termVariances(scales []float64, degree int) []float64 {
	type term struct {
		variance     float64
		first, power int // its first input, and how often that occurs
	}
	var terms []term
	for j, scale := range scales {
		terms = append(terms, term{variance: scale, first: j, power: 1})
	}
	for d := 2; d <= degree; d++ {
		for run := range Runs(len(scales), d) {
			for _, t := range terms[run.From:][:run.Count] {
				if t.first != run.Input {
					t.first, t.power = run.Input, 0
				}
				t.power++
				t.variance *= scales[run.Input] * float64(d) / float64(t.power)
				terms = append(terms, t)
			}
		}
	}
	var variances []float64
	for _, t := range terms[int(Terms(len(scales), degree-1)):] {
		variances = append(variances, t.variance)
	}
	return variances
}
