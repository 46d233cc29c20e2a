package lab

// PayForOwn counts the work of a searcher that runs scans of its own.
func (l *Lab) PayForOwn(steps int64, effort float64) {
	l.Spent = Spent{l.Steps + steps, l.Effort + effort, l.Work + max(effort/l.StepEffort(Affine), float64(steps))}
}
