package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
)

// LogPlan logs what is about to be trained.
func LogPlan(console *Console, plan *lamina.Plan) {
	var shapes []string
	for _, family := range plan.Families() {
		shape := "hidden " + family.Hidden.String()
		if family.Layers != nil {
			shape = "explicit layers"
		}
		if !slices.Contains(shapes, shape) {
			shapes = append(shapes, shape)
		}
	}
	if len(shapes) > 2 {
		shapes = []string{phrase.Count(len(shapes), "shape")}
	}
	split := "on every row"
	switch {
	case plan.FoldCount() > 1:
		split = fmt.Sprintf("on %d folds", plan.FoldCount())
	case plan.FoldCount() == 1:
		split = fmt.Sprintf("with %s for validation", phrase.Count(plan.ValidationRowCount(), "row"))
	}
	count := phrase.Count(plan.MemberCount(), "network")
	if race := plan.Config.Race; race != nil && *race {
		count = "up to " + phrase.Count(plan.Work().JobCount(), "network")
	}
	console.Logf("Training %s (preset %s, %s) %s.", count, plan.Config.Preset, strings.Join(shapes, " and "), split)
}

func showTraining(console *Console, p lamina.Progress) {
	if p.Member == 0 {
		console.ShowProgress("distilling", p.Done, "")
		return
	}
	position := fmt.Sprintf("epoch %d/%d", p.Epoch, p.Epochs)
	if p.Members > 1 {
		position = fmt.Sprintf("network %d/%d", p.Member, p.Members)
	}
	console.ShowProgress("training", p.Done, position+", loss "+FormatNumber(p.Loss))
}

func describeSize(model *lamina.Model) string {
	return phrase.Count(len(model.Members), "network") + ", " + phrase.Count(model.Parameters(), "parameter") + ", " + formatFileSize(measureFileSize(model))
}

func showTrainingScores(console *Console, model *lamina.Model) {
	t := model.Training
	rows := fmt.Sprintf("the %s trained on (none were held out)", phrase.Count(t.RowCount, "row"))
	switch {
	case t.Scores == nil:
		return
	case t.FoldCount > 1:
		rows = fmt.Sprintf("%s held out in %d folds", phrase.Count(t.ValidationRowCount, "row"), t.FoldCount)
	case t.FoldCount == 1:
		rows = phrase.Count(t.ValidationRowCount, "validation row")
	}
	if t.Distillation != nil {
		rows += ", before distillation"
	}
	for i := range model.Heads {
		showScores(console, &model.Heads[i], t.Scores[model.Heads[i].Target], t.PreviousScores[model.Heads[i].Target], rows)
	}
	if t.Distillation != nil {
		showDistillation(console, model, nil)
	}
}
