package backprop

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

func (f *fitting) encodeInputs() error {
	m, surveys := f.model, make([]columnSurvey, len(f.inputs))
	if len(surveys) == 0 {
		return errors.New("backprop: the table has no column to predict from; it needs inputs besides the targets")
	}
	err := eachColumn(len(surveys), m.Rows, func(j int) error {
		name := f.inputs[j]
		c, err := f.column(name)
		if err == nil {
			surveys[j], err = surveyColumn(c, f.category[name], f.named[name], namedLikeCounter(f.table, name))
		}
		return err
	})
	if err != nil {
		return err
	}
	var used []*columnSurvey
	for j := range surveys {
		if s := &surveys[j]; s.leftOut == "" {
			used = append(used, s)
			f.noteCase(s.Name, s.Levels)
		} else if s.leftOut == leftOutConstant {
			s.index = newLevelIndex(s.Levels)
			m.Constants = append(m.Constants, s.inputColumn)
		}
	}
	if len(used) == 0 {
		return fmt.Errorf("backprop: no column is left to predict from, after leaving out %s; to use one that varies, name it in FitOptions.Inputs", leftOutColumns(surveys))
	}
	if len(used) < len(surveys) {
		f.note("Left out: %s", leftOutColumns(surveys))
	}
	if err := fitScales(used, byValue(f.Scaler), f.groups); err != nil {
		return err
	}
	var values inputValues
	if m.Encoding, values, err = layOutSlots(used, f.task.y); err != nil {
		return err
	}
	if f.Components > 0 {
		if m.Encoding.Projection, err = fitProjection(f.trainingMatrix(values), m.Encoding.Numbers, f.Components, f.Seed); err != nil {
			return err
		}
	} else if f.Scaler == nil && !f.task.classify {
		f.liftLimits(values)
	}
	f.task.x, f.task.numeric = f.trainingMatrix(values), m.Encoding.numericWidth()
	return nil
}

// liftLimits asks all the targets at once or, if they have gaps, each on its own rows.
func (f *fitting) liftLimits(values inputValues) {
	e, y := &f.model.Encoding, f.task.y
	if !slices.ContainsFunc(y.RawMatrix().Data, math.IsNaN) {
		e.liftLimits(values, y)
		return
	}
	for j := range f.targets {
		target, rows := targetColumn(y, j)
		e.liftLimits(values.pickRows(rows), target)
	}
}

func (f *fitting) trainingMatrix(values inputValues) *mat.Dense {
	x := f.model.Encoding.matrix(values)
	if f.Scaler == nil || isBuiltIn(byValue(f.Scaler)) { // another may give numbers of any size
		for i, z := range x.RawMatrix().Data {
			x.RawMatrix().Data[i] = roundForTraining(z)
		}
	}
	return x
}
