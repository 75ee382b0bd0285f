// Package metric measures how good predictions are.
package metric

import (
	"math"

	"github.com/backprop/backprop/internal/stats"
)

// LogLoss returns −ln p, for the probability p that was given to the actual
// class. Like scikit-learn it keeps p 2⁻⁵² away from 0 and 1, so one row that is
// certain and wrong costs 36, not infinity.
func LogLoss(p float64) float64 {
	return -math.Log(max(stats.Epsilon, min(p, 1-stats.Epsilon)))
}
