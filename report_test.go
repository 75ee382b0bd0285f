package backprop

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestFindingsEncodeAsJSON(t *testing.T) {
	one := mat.NewDense(1, 1, []float64{2})
	classes := judged(ScoreProbabilities([]int{0, 1}, mat.NewDense(2, 1, []float64{0.25, 0.75}), []int{0, 1}))
	diverged := Candidate{Name: "a", Experiment: Experiment{Training: Training{Schedule: CosineSchedule(1)}}}
	diverged.Error = math.Inf(1)
	for want, finding := range map[string]any{
		`"R2":null,"RMSE":0,"Rows":1`:            judged(ScoreRegression(one, one)),
		`"LogLoss":null`:                         judged(ScoreLabels([]int{1}, []int{1})),
		`"Confusion":[[1,0],[0,1]]`:              &classes,
		`"Threshold":null,"TruePositiveRate":0}`: classes.Classes[1],
		`"Test":null,"Train":0.5`:                Diagnosis{Train: 0.5, Test: math.NaN()},
		`"Ratio":null`:                           Importance{Inputs: []InputImportance{{Ratio: math.Inf(1)}}},
		`"Value":null`:                           Novelty{Value: math.NaN()},
		`"Mean":[[2]]`:                           Response{Mean: one},
		`"Predicted":[[2]]`:                      CrossValidation{Predicted: one},
		`"Error":null`:                           Search{Best: diverged},
		`"Name":"a"`:                             diverged,
	} {
		if got := string(judged(json.Marshal(finding))); !strings.Contains(got, want) {
			t.Errorf("got %s, want it to hold %s", got, want)
		}
	}
}
