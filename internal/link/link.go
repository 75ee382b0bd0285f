// Package link models targets that are never negative and whose errors grow with
// their size, such as prices, counts and rates.
package link

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/rowset"
)

// A Link says how a network's last sum z gives the mean of one target:
//
//	mean = Zero + Unit·Bend·softplus(z − ln Bend)
//
// That is Zero + Unit·eᶻ at first, so effects multiply, and it turns straight near
// Bend units, so nothing explodes beyond the data. The zero Link is mean = z.
type Link struct {
	Zero  float64 // where the user's 0 lies on the target's scale
	Unit  float64 // from there to the target's mean
	Bend  float64
	Power float64 // the variance is taken to grow as this power of the mean
}

// IsIdentity reports whether the mean is z itself.
func (l Link) IsIdentity() bool { return l.Unit == 0 }

// Units returns the distance of y from Zero, in units.
func (l Link) Units(y float64) float64 { return max(0, (y-l.Zero)/l.Unit) }

// Candidate returns a Link with Power 1 if the values y are skewed, and
// otherwise the identity. If some are below the user's 0, zero must be NaN.
func Candidate(y []float64, zero float64) Link {
	const leastSkew, leastSpread = 0.5, 0.25
	mean, deviation := stat.PopMeanStdDev(y, nil)
	l := Link{Zero: zero, Unit: mean - zero, Power: 1}
	if l.Unit > 0 && deviation > leastSpread*l.Unit && stat.Skew(y, nil) > leastSkew {
		l.Bend = l.Units(slices.Max(y))
		return l
	}
	return Link{}
}

// Judged returns l with the Power that held-out predictions of y show, or the
// identity if their errors hardly grow with them.
func (l Link) Judged(y, predicted []float64) Link {
	// Power is kept a little low, so that large values, which count most in a squared
	// error, are not neglected. That costs the relative error almost nothing.
	const leastPower, mostPower, caution = 0.5, 2, 0.4
	if l.IsIdentity() {
		return l
	}
	power := l.variancePower(y, predicted)
	if power < leastPower {
		return Link{}
	}
	l.Power = max(1, min(power, mostPower)-caution)
	return l
}

// variancePower sorts the rows into groups by their predictions, and returns the
// slope of the log of a group's squared error on the log of its mean.
func (l Link) variancePower(y, predicted []float64) float64 {
	const mostGroups, fewestRows = 8, 8
	order := rowset.All(len(y))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(predicted[a], predicted[b]) })
	groups := max(2, min(mostGroups, len(y)/fewestRows))
	var logMeans, logSquares []float64
	for rows := range slices.Chunk(order, (len(y)+groups-1)/groups) {
		sum, squares := 0.0, 0.0
		for _, i := range rows {
			sum += l.Units(y[i])
			squares += (y[i] - predicted[i]) * (y[i] - predicted[i])
		}
		if sum > 0 && squares > 0 {
			logMeans = append(logMeans, math.Log(sum/float64(len(rows))))
			logSquares = append(logSquares, math.Log(squares/float64(len(rows))))
		}
	}
	_, slope := stat.LinearRegression(logMeans, logSquares, nil, false)
	if math.IsNaN(slope) {
		return 1
	}
	return slope
}

// Precision returns the inverse of the variance where the mean is as given, up to a factor.
func (l Link) Precision(mean float64) float64 {
	const least = 0.02 // a prediction near 0 is no promise of so small an error
	if l.IsIdentity() {
		return 1
	}
	return math.Pow(max(l.Units(mean), least), -l.Power)
}

// Loss returns the Tweedie deviance of y at z, less a term in y alone, and its slope
// in z. Whatever the Power, its least expected value is at the true mean.
func (l Link) Loss(z, y float64) (loss, slope float64) {
	const far = 30 // softplus is exactly eᶻ or z beyond it, to float32's precision
	if l.IsIdentity() {
		return (z - y) * (z - y) / 2, z - y
	}
	odds := math.Exp(min(max(z, -far), far)) / l.Bend
	mean := l.Bend * (math.Log1p(odds) + max(z-far, 0))
	logMean := math.Log(mean)
	y = l.Units(y)
	if l.Power == 1 {
		return mean - y*logMean, (1 - y/mean) * l.Bend * odds / (1 + odds)
	}
	weight := math.Exp(-l.Power * logMean)
	loss = weight * mean * (mean/(2-l.Power) - y/(1-l.Power))
	return loss, weight * (mean - y) * l.Bend * odds / (1 + odds)
}

// Softplus returns the numbers for which the mean is offset + scale·softplus(z + shift).
func (l Link) Softplus() (shift, scale, offset float64) {
	const far = 1000 // so far up, softplus is straight
	if l.IsIdentity() {
		return far, 1, -far
	}
	return -math.Log(l.Bend), l.Unit * l.Bend, l.Zero
}
